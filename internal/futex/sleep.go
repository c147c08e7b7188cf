package futex

import (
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

// lastRest is how long the latest call of rest took.
var lastRest atomic.Int64

// rest is a Sleep with no limit that begins as a nap. The nap outlasts the wait before, unless
// that was long: in a crowd, the monitors' wake-ups after one round would otherwise make the
// next slow enough to bring them on again.
func (w *Word) rest(ready func() bool) {
	const shortestNap, longestNap = 2 * timeSlice, time.Second
	began, length := goroutine.Now(), 2*time.Duration(lastRest.Load())
	if length < shortestNap || length > longestNap {
		length = shortestNap
	}
	if !w.nap(ready, length) {
		w.Sleep(ready, 0)
	}
	lastRest.Store(int64(goroutine.Now() - began))
}

// nap is a Sleep that keeps its seat. That spares a worker the monitor's wake-ups, which
// cost far more than its own.
func (w *Word) nap(ready func() bool, limit time.Duration) bool {
	defer w.asleep.Store(0)
	for now, end := goroutine.Now(), goroutine.Now()+limit; now < end; {
		w.asleep.Store(1) // This comes before the look, as in Sleep.
		if ready() {
			return true
		}
		wait(&w.asleep, min(end-now, timeSlice), kept)
		now = goroutine.Now()
		recent.waitedUntil(now)
	}
	return false
}

// timeSlice bounds a kept sleep, in case the runtime has been told not to preempt by signal.
const timeSlice = 10 * time.Millisecond
