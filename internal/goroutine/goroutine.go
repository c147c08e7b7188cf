// Package goroutine tells goroutines apart.
package goroutine

import (
	"bytes"
	"runtime"
	"unsafe"
)

// An ID differs between any two goroutines that are alive at once, and is never
// zero. A goroutine that has ended may pass its ID on to a new one. No ID equals
// the address of a pointer on the heap.
type ID uintptr

// Traceback returns all that runtime.Stack has to say of the caller, or with all set, of every
// goroutine. The latter stops the world.
func Traceback(all bool) []byte {
	size := 8 << 10
	if all {
		size += runtime.NumGoroutine() << 10
	}
	for ; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size {
			return buf[:n]
		}
	}
}

// lineageFromTraceback is Lineage at a cost of microseconds.
func lineageFromTraceback() (self, creator uint64) {
	trace := Traceback(false)
	_, creation, _ := bytes.Cut(trace, []byte("\ncreated by "))
	return numberAfter(trace, "goroutine "), numberAfter(creation, " in goroutine ")
}

func numberAfter(text []byte, prefix string) (n uint64) {
	_, digits, _ := bytes.Cut(text, []byte(prefix))
	for _, d := range digits {
		if d < '0' || d > '9' {
			break
		}
		n = n*10 + uint64(d-'0')
	}
	return n
}

// A Label identifies a set of pprof labels. A goroutine inherits its creator's.
type Label unsafe.Pointer

// CurrentLabel returns the calling goroutine's Label, or nil.
func CurrentLabel() Label { return Label(getProfLabel()) }

// SetLabel gives the calling goroutine a Label that CurrentLabel returned.
func SetLabel(l Label) { setProfLabel(unsafe.Pointer(l)) }

// runtime/pprof can set labels but not read them back. The runtime promises to
// keep these two functions as they are (go.dev/issue/67401).

//go:linkname getProfLabel runtime/pprof.runtime_getProfLabel
func getProfLabel() unsafe.Pointer

//go:linkname setProfLabel runtime/pprof.runtime_setProfLabel
func setProfLabel(unsafe.Pointer)
