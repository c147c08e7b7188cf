//go:build (amd64 || arm64) && gc && !purego

package goroutine

import "sync"

// Current returns the calling goroutine's ID: the address of the runtime's
// record of it.
func Current() ID

// ReturnAddresses follows the frame pointers of the calling goroutine, which is some
// twenty times faster than runtime.Callers. It reports false if they leave the
// goroutine's stack, as they do inside a callback from C.
//
//go:noescape
func ReturnAddresses(into []uintptr) (n int, ok bool)

// word reads one word of the runtime's record of the calling goroutine.
func word(index int) uint64

// recordWords is less than the size of that record.
const recordWords = 44

// Lineage returns the numbers that tracebacks print for the calling goroutine and for
// its creator, which is zero if it has none. They are never reused.
func Lineage() (self, creator uint64) {
	if at := lineageWords(); at.found {
		return word(at.self), word(at.creator)
	}
	return lineageFromTraceback()
}

type lineageIndices struct {
	self, creator int
	found         bool
}

// lineageWords finds where the runtime keeps those two numbers, rather than assume
// it. They are the words that agree with the traceback in each of a few goroutines.
var lineageWords = sync.OnceValue(func() lineageIndices {
	const generations = 4
	var selves, creators [recordWords]int
	done := make(chan struct{})
	var descend func(left int)
	descend = func(left int) {
		self, creator := lineageFromTraceback()
		for i := range recordWords {
			switch word(i) {
			case self:
				selves[i]++
			case creator:
				creators[i]++
			}
		}
		if left > 1 {
			go descend(left - 1)
		} else {
			close(done)
		}
	}
	go descend(generations)
	<-done

	var at lineageIndices
	var nSelves, nCreators int
	for i := range recordWords {
		if selves[i] == generations {
			at.self, nSelves = i, nSelves+1
		}
		if creators[i] == generations {
			at.creator, nCreators = i, nCreators+1
		}
	}
	at.found = nSelves == 1 && nCreators == 1
	return at
})
