// Package source is where the package at the root of the module lends the library's source
// without exporting it.
package source

import "io/fs"

// Files is set while that package initialises.
var Files fs.FS
