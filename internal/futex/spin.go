package futex

import (
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

const (
	// These bound a spin that yields, and one that holds on to its processor. Each outlasts
	// the waking of the other side, or two that had once slept would never stop.
	yieldFor = 100 * time.Microsecond
	holdFor  = 20 * time.Microsecond

	// A turn of a spin is charged no more than a switch of process costs, since the rest is
	// others' use of the processor. It is charged a little even if a coarse clock has not moved.
	leastCharge, mostCharge = 100 * time.Nanosecond, 10 * time.Microsecond
)

// Spin waits briefly without sleeping, and reports whether ready became true. Where
// spinning has not paid of late, it gives up almost at once.
func Spin(ready func() bool) bool {
	if ready() {
		return true
	}
	now := goroutine.Now()
	how := recent.plan(now)
	done := look(ready, shortLook) || how == yielding && recent.lookLong(ready)
	if done || how == notAtAll {
		return done
	}
	left := holdFor
	if how == yielding {
		left = yieldFor
	}
	for left > 0 {
		if how == yielding {
			yield()
		}
		before, done := now, ready() || how == holding && look(ready, shortLook)
		now = goroutine.Now()
		recent.waitedUntil(now)
		if how == yielding && !recent.yielded(before, now) {
			return done
		}
		if done {
			recent.succeeded(how)
			return true
		}
		left -= min(max(now-before, leastCharge), mostCharge)
	}
	recent.ranOut(how)
	return false
}

// These count the polls of a look: for a fraction of a microsecond, and for about one.
const shortLook, longLook = 128, 1024

// lookLong saves both sides their yields if the other is quick, and on another processor.
func (h *history) lookLong(ready func() bool) bool {
	switch {
	case h.longLooks.skip():
	case look(ready, longLook):
		h.longLooks.succeeded()
		return true
	default:
		h.longLooks.failed()
	}
	return false
}

// look polls, in case the other side is about to be done.
func look(ready func() bool, times int) bool {
	for range times {
		if ready() {
			return true
		}
	}
	return false
}
