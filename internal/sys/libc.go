package sys

import (
	"runtime"
	"sync/atomic"
)

// Libc holds the C library's munmap, and its madvise with MADV_DONTNEED, if the program has
// them. Package libc sets them, and says why. Each makes one cgo call.
var Libc struct{ Unmap, Discard func([]byte) error }

var libcCalls struct{ begun, ended atomic.Int64 }

func callLibc(fn func([]byte) error, b []byte) error {
	libcCalls.begun.Add(1)
	defer libcCalls.ended.Add(1)
	return fn(b)
}

// CgoCalls is runtime.NumCgoCall without this package's own. The two bounds differ only while
// one of those is under way.
func CgoCalls() (least, most int64) {
	ended, all := libcCalls.ended.Load(), runtime.NumCgoCall()
	return all - libcCalls.begun.Load(), all - ended
}

// Announce tells the hooks on the C library that the pages of b are about to go, or have just
// gone, by a call that they do not watch. What b holds, if it is private, is lost.
func Announce(b []byte) {
	if Libc.Discard != nil {
		_ = callLibc(Libc.Discard, b) // The hooks run even where the kernel refuses, as for locked pages.
	}
}
