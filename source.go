// Package tenure has no API. It carries the library's source into the tenure command, which
// compiles the leak checker into other programs. Start with package
// [github.com/tenure/tenure/lifecycle].
package tenure

import (
	"embed"

	"github.com/tenure/tenure/internal/source"
)

// Only a package at the root of the module can embed its folders.
//
//go:embed arena internal lifecycle mmap shm sim
var files embed.FS

func init() { source.Files = files }
