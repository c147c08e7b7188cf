package futex

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// Spinning saves a sleep and a wake-up, some ten microseconds. It yields the processor as
// it goes, since the other side may be waiting for that very one. It does harm in three
// cases, each of which a process learns of from its own recent waits.
//
//	what is seen                    what it means                        what follows
//	waits begin far apart           the saving is lost in the cycle      that wait does not spin
//	a spin runs out                 the other side takes longer          ever more waits do not
//	a yield comes back very late    a busy process got a whole slice     none does for ever longer
//
// The kernel favours a sleeper that wakes, and puts whoever yields at the back. So beside
// busy processes it is sleeping that is quick.
const (
	farApart = time.Millisecond

	// A spin is charged for its own use of the processor, and not for what others do with its yields.
	spinFor     = 50 * time.Microsecond
	mostOfYield = 2 * time.Microsecond
	mostSkips   = 64

	lateYield    = time.Millisecond
	longestPause = time.Second
)

// looks is how often to look before the first yield, in case the other side is about to be done.
var looks = min(runtime.NumCPU()-1, 1) * 128

// A history is what a process has learnt of spinning. Its goroutines may overwrite one
// another's news, which costs no more than one wrong guess.
type history struct {
	latest           atomic.Int64 // is when the latest wait began
	skips, skipsLeft atomic.Int32 // count the waits that go without a spin after one has run out
	pause, pauseEnd  atomic.Int64 // give the time without spins that follows a late yield
}

var recent history

// Spin waits briefly without sleeping, and reports whether ready became true. Where
// spinning has not paid of late, it gives up almost at once.
func Spin(ready func() bool) bool {
	if ready() {
		return true
	}
	now := goroutine.Now()
	worthwhile := recent.begin(now)
	for range looks {
		if ready() {
			return true
		}
	}
	if !worthwhile {
		return false
	}
	for spent := time.Duration(0); spent < spinFor; {
		before := now
		yield()
		now = goroutine.Now()
		if now-before > lateYield {
			recent.yieldedLate(before, now)
			return ready()
		}
		if ready() {
			recent.succeeded()
			return true
		}
		spent += min(max(now-before, 100*time.Nanosecond), mostOfYield) // A coarse clock may not have moved.
	}
	recent.ranOut()
	return false
}

// begin notes a wait, and reports whether it should spin.
func (h *history) begin(now time.Duration) bool {
	previous := time.Duration(h.latest.Swap(int64(now)))
	if now-previous > farApart || now < time.Duration(h.pauseEnd.Load()) {
		return false
	}
	if left := h.skipsLeft.Load(); left > 0 {
		h.skipsLeft.Store(left - 1)
		return false
	}
	return true
}

func (h *history) succeeded() {
	if skips := h.skips.Load(); skips > 0 {
		h.skips.Store(skips / 2)
	}
}

// ranOut lets one failure pass, since a pause in the other side's work is no pattern.
func (h *history) ranOut() {
	skips := h.skips.Load()
	h.skipsLeft.Store(skips)
	h.skips.Store(min(2*skips+1, mostSkips))
}

// yieldedLate pauses spinning for as long as the yield took, and for ever longer if that
// happens again as soon as a pause has ended.
func (h *history) yieldedLate(from, to time.Duration) {
	pause := to - from
	if from-time.Duration(h.pauseEnd.Load()) < 2*pause {
		pause = max(pause, 4*time.Duration(h.pause.Load()))
	}
	pause = min(pause, longestPause)
	h.pause.Store(int64(pause))
	h.pauseEnd.Store(int64(to + pause))
}
