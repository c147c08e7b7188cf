package futex

import (
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// A handoff says when a goroutine that sleeps in the kernel passes on its P, which is its share of GOMAXPROCS.
type handoff uint8

const (
	// handOffLater is an ordinary system call. The runtime's monitor takes the P when it next
	// comes by, which may be in ten milliseconds, and then wakes fifty times in a row.
	handOffLater handoff = iota

	// handOffNow passes the P on at once, which may wake another thread.
	handOffNow

	// noHandoff does not tell the runtime, to which the goroutine seems to run. It needs a limit.
	noHandoff
)

// timeSlice bounds a sleep with no handoff, in case the runtime has been told not to preempt by signal.
const timeSlice = 10 * time.Millisecond

// sleepers tells whether this process's goroutines sleep at the same time. With handOffLater
// a few of those would hold up all the others, yet a lone one does best with that.
var sleepers struct {
	begun   atomic.Uint32 // counts the sleeps
	crowded atomic.Int32  // counts those that are still to hand off at once
}

// sleepOnce returns after a Wake or the limit, or for no reason.
func (w *Word) sleepOnce(limit time.Duration) {
	const afterOverlap = 64
	how, mine := handOffLater, sleepers.begun.Add(1)
	if left := sleepers.crowded.Load(); left > 0 {
		sleepers.crowded.Store(left - 1)
		how = handOffNow
	}
	wait(&w.asleep, limit, how)
	if sleepers.begun.Load() != mine {
		sleepers.crowded.Store(afterOverlap)
	}
	recent.waitedUntil(goroutine.Now())
}

// lastAwait is how long the latest Await has slept.
var lastAwait atomic.Int64

// keepingTime returns how long Await is to keep its P. That outlasts the sleep before, unless
// that was long: in a crowd, the monitors' wake-ups after one round would otherwise make the
// next slow enough to bring them on again.
func keepingTime() time.Duration {
	const shortest, longest = 2 * timeSlice, time.Second
	if twice := 2 * time.Duration(lastAwait.Load()); twice <= longest {
		return max(twice, shortest)
	}
	return shortest
}

// sleepKeepingP is Sleep with no handoff. That spares a worker the monitor's wake-ups, which
// cost far more than its own.
func (w *Word) sleepKeepingP(ready func() bool, limit time.Duration) bool {
	defer w.asleep.Store(0)
	for now, end := goroutine.Now(), goroutine.Now()+limit; now < end; {
		w.markAsleep()
		if ready() {
			return true
		}
		wait(&w.asleep, min(end-now, timeSlice), noHandoff)
		now = goroutine.Now()
		recent.waitedUntil(now)
	}
	return false
}
