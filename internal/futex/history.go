package futex

import (
	"sync/atomic"
	"time"
)

// Spinning saves a sleep and a wake-up, which take tens of microseconds. It yields the
// processor as it goes, since the other side may be waiting for that very one. It does
// harm in three cases, each of which a process learns of from its own recent waits.
//
//	what is seen                   what it means                      what follows
//	long work since the last wait  the saving is lost beside that     this wait does not spin
//	a spin runs out                the other side takes longer        ever more waits do not spin
//	a yield comes back late        a busy process got a whole slice   for ever longer, spins do not yield
//
// The kernel favours a sleeper that wakes, and puts whoever yields at the back. So beside
// busy processes only a spin that holds on to its processor can pay.
const (
	longWork = time.Millisecond

	// In a crowd of workers every yield is long, so it takes a longer one to be late.
	lateYield, lateInACrowd = time.Millisecond, 3 * time.Millisecond

	longestPause = time.Second / 2
	paybackSpins = 64 // is how many spins must succeed to save as much as a late yield has lost
)

// A manner is how a wait spins.
type manner uint8

const (
	notAtAll manner = iota
	yielding
	holding
)

// A history is what a process has learnt of spinning. Its goroutines may overwrite one
// another's news, which costs no more than one wrong guess.
type history struct {
	latest atomic.Int64 // is when a wait was last seen to be under way

	spins backoff

	usualYield atomic.Int64 // is a running mean of the yields that were not late
	pause      atomic.Int64 // is the length of the latest time without yields
	pauseEnd   atomic.Int64
	owed       atomic.Int32 // counts the spins that have yet to pay for the latest late yield
}

var recent history

// plan notes a wait that begins now, and says how it should spin.
func (h *history) plan(now time.Duration) manner {
	if now-time.Duration(h.latest.Swap(int64(now))) > longWork || h.spins.skip() {
		return notAtAll
	}
	if now < time.Duration(h.pauseEnd.Load()) {
		return holding
	}
	return yielding
}

// waitedUntil keeps the time that a wait has taken from counting as work.
func (h *history) waitedUntil(now time.Duration) { h.latest.Store(int64(now)) }

func (h *history) succeeded(how manner) {
	h.spins.succeeded()
	if owed := h.owed.Load(); owed > 0 && how == yielding {
		h.owed.Store(owed - 1)
	}
}

// yielded reports whether a yield came back in time. If not, it pauses yielding for as long
// as that took, which rides out a passing disturbance. If the late one before has not been
// paid for yet, the pause grows.
func (h *history) yielded(from, to time.Duration) (inTime bool) {
	took, usual := to-from, time.Duration(h.usualYield.Load())
	if took <= min(lateYield+8*usual, lateInACrowd) {
		h.usualYield.Store(int64(usual + (took-usual)/8))
		return true
	}
	pause := took
	if h.owed.Swap(paybackSpins) > 0 {
		pause = max(pause, 4*time.Duration(h.pause.Load()))
	}
	pause = min(pause, longestPause)
	h.pause.Store(int64(pause))
	h.pauseEnd.Store(int64(to + pause))
	return false
}
