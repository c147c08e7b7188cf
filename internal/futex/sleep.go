package futex

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// A seat says what becomes of a goroutine's share of GOMAXPROCS while it sleeps in the kernel.
type seat uint8

const (
	// lent is an ordinary system call. The runtime's monitor takes the share when it next
	// comes by, which may be in ten milliseconds, and then wakes fifty times in a row.
	lent seat = iota

	// givenUp passes the share on at once, which may wake another thread.
	givenUp

	// kept does not tell the runtime, to which the goroutine seems to run. It needs a limit.
	kept
)

// sleepers tells whether this process's goroutines sleep at the same time. With lent seats
// a few of those would hold up all the others, yet a lone one does best with that.
var sleepers struct {
	begun   atomic.Uint32 // counts the sleeps
	crowded atomic.Int32  // counts those that are still to give their seats up
}

// sleepOnce returns after a Wake or the limit, or for no reason.
func (w *Word) sleepOnce(limit time.Duration) {
	const afterOverlap = 64
	how, mine := lent, sleepers.begun.Add(1)
	if left := sleepers.crowded.Load(); left > 0 {
		sleepers.crowded.Store(left - 1)
		how = givenUp
	}
	wait(&w.asleep, limit, how)
	if sleepers.begun.Load() != mine {
		sleepers.crowded.Store(afterOverlap)
	}
	recent.waitedUntil(goroutine.Now())
}

// loneNaps is for a process with one seat. Its other goroutines stand still during a nap, and a
// nap that runs out may have been waiting for one of them.
var loneNaps backoff

// nap is a short Sleep that keeps its seat. That spares a worker the monitor's wake-ups,
// which cost as much as its own.
func (w *Word) nap(ready func() bool) bool {
	const longest = 5 * time.Millisecond
	if loneNaps.skip() && runtime.GOMAXPROCS(0) == 1 {
		return false
	}
	defer w.asleep.Store(0)
	for now, end := goroutine.Now(), goroutine.Now()+longest; now < end; {
		w.asleep.Store(1) // This comes before the look, as in Sleep.
		if ready() {
			loneNaps.succeeded()
			return true
		}
		wait(&w.asleep, end-now, kept)
		now = goroutine.Now()
		recent.waitedUntil(now)
	}
	loneNaps.failed()
	return false
}
