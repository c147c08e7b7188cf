//go:build (amd64 || arm64) && gc && !purego

package goroutine

import (
	"math/bits"
	"sync"
)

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
	var selves, creators uint64 = 1<<recordWords - 1, 1<<recordWords - 1 // These have a bit for each word that may be the one.
	done := make(chan struct{})
	var descend func(generations int)
	descend = func(generations int) {
		self, creator := lineageFromTraceback()
		selves, creators = selves&wordsHolding(self), creators&wordsHolding(creator)
		if generations > 1 {
			go descend(generations - 1)
		} else {
			close(done)
		}
	}
	go descend(4)
	<-done
	found := bits.OnesCount64(selves) == 1 && bits.OnesCount64(creators) == 1
	return lineageIndices{bits.TrailingZeros64(selves), bits.TrailingZeros64(creators), found}
})

func wordsHolding(n uint64) (set uint64) {
	for i := range recordWords {
		if word(i) == n {
			set |= 1 << i
		}
	}
	return set
}
