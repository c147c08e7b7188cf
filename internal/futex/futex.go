// Package futex lets one process wait for another through shared memory: by spinning
// where that has paid of late, and otherwise asleep in the kernel.
package futex

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// A Word is a futex in shared memory, on which one waiter sleeps. What is being
// waited for lies elsewhere: the other side changes that with an atomic store, and
// then calls Wake. A Word does not tell that the other process has died, so whoever
// learns of that must call Wake too. It fills a cache line.
type Word struct {
	asleep atomic.Uint32
	_      [60]byte
}

// Wake wakes the waiter. It makes a system call only if that is asleep.
func (w *Word) Wake() {
	Fence()
	if w.asleep.Load() != 0 && w.asleep.Swap(0) != 0 {
		wake(&w.asleep)
	}
}

// markAsleep comes before the waiter's last look, so that a change after that look finds the mark.
func (w *Word) markAsleep() {
	w.asleep.Store(1)
	Fence()
}

// Sleep blocks until ready reports true, using no processor time meanwhile. With
// a positive limit it may give up after that long, and reports whether ready did.
func (w *Word) Sleep(ready func() bool, limit time.Duration) bool {
	defer w.asleep.Store(0)
	for slept := false; ; slept = true {
		w.markAsleep()
		if ready() {
			return true
		}
		if slept && limit > 0 {
			return false
		}
		w.sleepOnce(limit)
	}
}

// Await is Spin, and then Sleep with no limit. It is for the one goroutine that serves in
// a worker, since at first it keeps its share of GOMAXPROCS, unless that is the only one.
func (w *Word) Await(ready func() bool) {
	if Spin(ready) {
		return
	}
	began := goroutine.Now()
	if runtime.GOMAXPROCS(0) == 1 || !w.sleepKeepingP(ready, keepingTime()) {
		w.Sleep(ready, 0)
	}
	lastAwait.Store(int64(goroutine.Now() - began))
}
