//go:build !cgo || !linux || asan || msan || tenure_posix

package ctrace

import "github.com/tenure/tenure/internal/chook"

func install() { chook.Problem = "ctrace is off: it needs cgo on Linux, and no sanitizer" }
