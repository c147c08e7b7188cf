// Package ctrace lets the leak checker see inside C libraries. Import it for its
// effect, usually in a test file:
//
//	import _ "github.com/tenure/tenure/lifecycle/ctrace"
//
// Checks then find C blocks that nothing points to or that pile up, C threads that
// were never joined, cgo handles, and private anonymous mappings. Whatever C has made
// is reported with its C stack and the Go line behind that. No preload or special
// build is needed.
//
// It defines malloc, open, mmap and their kin in the program, and passes each call
// on to libc. That takes them over for linked and loaded libraries alike, on every
// thread. Apart from threads, it records only while a check runs or a profile is on.
//
// For a live program it has a sampled profile of the C heap, which go tool pprof reads:
// see [SetProfileRate] and [WriteHeapProfile].
//
// It needs cgo, and glibc linked dynamically, on Linux. Without cgo or glibc, under
// a sanitizer, or with another allocator, it still builds, and checks say what they
// could not see. It cannot be part of a statically linked program.
//
// Functions are named where a symbol exists. The commands go test and go run strip
// their binaries, so when a report needs the name of a static C function in the
// program itself, ctrace runs the go command once, for at most ten seconds, and reads
// it from the build cache. Without the go command or the cache, and in a static library
// that is linked in, such a function shows as an offset; -ldflags=-s=false keeps its name.
package ctrace

import "github.com/tenure/tenure/internal/chook"

func init() {
	chook.Imported = true
	install()
	profileFromEnvironment()
}
