package wait

import (
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// The kernel's clocks run on while a process is stopped or frozen, and the freezer sends
// no signal. So a suspension is known only by its effect: the clock is read every tick
// while anything is being timed, and a long gap between two readings is left out.
const (
	tick       = 10 * time.Millisecond
	longestGap = 5 * tick
)

var clock struct {
	sync.Mutex
	latest  time.Duration // is the real time of the latest reading
	omitted time.Duration // is the sum of what has been left out
	keepers int           // counts the calls of Keep that have not been released
	ticker  *time.Timer
}

// Now reads the clock of every timeout and grace period. It is the real monotonic clock,
// less the time during which this process was suspended.
//
// A gap of over 50 ms between two readings, by any goroutines, counts as 10 ms, so a
// process that is merely starved still comes to its timeouts. To time something longer,
// poll Now, wait with a Timeout, or hold a [Keep].
func Now() time.Duration {
	clock.Lock()
	defer clock.Unlock()
	return readClock()
}

// readClock is Now with the clock locked.
func readClock() time.Duration {
	now := goroutine.Now()
	if gap := now - clock.latest; gap > longestGap {
		clock.omitted += gap - tick
	}
	clock.latest = now
	return now - clock.omitted
}

// omitted returns how far Now has fallen behind the real clock.
func omitted() time.Duration {
	clock.Lock()
	defer clock.Unlock()
	readClock()
	return clock.omitted
}

// Keep has the clock read every tick until release is called, which must happen once.
// It does not allocate, except in a testing/synctest bubble.
func Keep() (release func()) {
	clock.Lock()
	clock.keepers++
	first := clock.keepers == 1
	clock.Unlock()
	if first {
		Outside.soon(onTick)
	}
	return releaseClock
}

func releaseClock() {
	clock.Lock()
	defer clock.Unlock()
	clock.keepers--
	if clock.keepers == 0 && clock.ticker != nil {
		clock.ticker.Stop()
	}
}

// onTick reads the clock, and sees to the next reading. It runs outside every bubble.
func onTick() {
	clock.Lock()
	defer clock.Unlock()
	readClock()
	switch {
	case clock.keepers == 0:
	case clock.ticker == nil:
		clock.ticker = time.AfterFunc(tick, onTick)
	default:
		clock.ticker.Reset(tick)
	}
}
