//go:build !(amd64 || arm64) || !gc || purego

package goroutine

import "runtime"

// Current returns the calling goroutine's ID, read from a traceback. It is odd,
// so that it is no pointer's address.
func Current() ID {
	var head [32]byte
	return ID(numberAfter(head[:runtime.Stack(head[:], false)], "goroutine "))<<1 | 1
}

// ReturnAddresses reports false, because it knows of no frame pointers here.
func ReturnAddresses([]uintptr) (n int, ok bool) { return 0, false }

// Lineage returns the numbers that tracebacks print for the calling goroutine and for
// its creator, which is zero if it has none. They are never reused.
func Lineage() (self, creator uint64) { return lineageFromTraceback() }
