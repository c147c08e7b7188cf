// Package bell lets one process wait for another through shared memory: by
// spinning, then by yielding the processor, then asleep in the kernel.
package bell

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A Bell lies in shared memory, and wakes one waiter. What is being waited for
// lies elsewhere: the ringer changes that with an atomic store, and then rings.
// A Bell does not tell that the other process has died, so whoever learns of that
// must ring too. It fills a cache line.
type Bell struct {
	asleep atomic.Uint32
	_      [60]byte
}

// Ring wakes the waiter. It makes a system call only if that is asleep.
func (b *Bell) Ring() {
	if b.asleep.Load() != 0 && b.asleep.Swap(0) != 0 {
		wake(&b.asleep)
	}
}

// Sleep blocks until ready reports true, using no processor time meanwhile. With
// a positive limit it may give up after that long, and reports whether ready did.
func (b *Bell) Sleep(ready func() bool, limit time.Duration) bool {
	defer b.asleep.Store(0)
	for slept := false; ; slept = true {
		// Set before looking, so that a change after the look finds it set.
		b.asleep.Store(1)
		if ready() {
			return true
		}
		if slept && limit > 0 {
			return false
		}
		wait(&b.asleep, 1, limit)
	}
}

// Await is Spin, and then Sleep with no limit.
func (b *Bell) Await(ready func() bool) {
	if !Spin(ready) {
		b.Sleep(ready, 0)
	}
}

// A spin is worth a few hundred nanoseconds, in case the other side is running
// right now. Yields are counted rather than timed: alone they end in about a
// tenth of a millisecond, and in a crowd each lets every other process run.
const yields = 256

var spins = min(runtime.NumCPU()-1, 1) * 128

// Spin waits briefly without sleeping, and reports whether ready became true.
func Spin(ready func() bool) bool {
	for i := range spins + yields {
		if ready() {
			return true
		}
		if i >= spins {
			yield()
		}
	}
	return false
}
