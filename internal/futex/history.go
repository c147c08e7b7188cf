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
//	yields come back late          a busy process gets whole slices   for ever longer, spins do not yield
//
// The kernel favours a sleeper that wakes, and puts whoever yields at the back. So beside
// busy processes only a spin that holds on to its processor can pay.
const (
	longWork = time.Millisecond

	// In a crowd of workers every yield is long, so it takes a longer one to be late.
	lateYield, lateInACrowd = time.Millisecond, 3 * time.Millisecond

	// Fewer late yields than this may be a passing disturbance, or a crowd that is waking up.
	lateBeforePause = 3
	// So many spins must succeed to save as much as a late yield has lost.
	paybackSpins = 64

	shortestPause, longestPause = 8 * time.Millisecond, 512 * time.Millisecond
)

// A spinMode is how a wait spins.
type spinMode uint8

const (
	yielding spinMode = iota
	holding
	notAtAll
)

// A history is what a process has learnt of spinning. Its goroutines may overwrite one
// another's entries, which costs no more than one wrong guess.
type history struct {
	latest    atomic.Int64 // is when a wait was last seen to be under way
	spins     [notAtAll]backoff
	longLooks backoff

	usualYield atomic.Int64 // is a running mean of the yields that were not late
	owed       atomic.Int32 // counts the spins that have yet to pay for the latest late yield
	late       atomic.Int32 // counts the late yields since nothing was owed, or since the latest pause
	pause      atomic.Int64 // is the length of the latest time without yields, while anything is owed
	pauseEnd   atomic.Int64
}

var recent history

// plan notes a wait that begins now, and says how it should spin.
func (h *history) plan(now time.Duration) spinMode {
	how := yielding
	if now < time.Duration(h.pauseEnd.Load()) {
		how = holding
	}
	if now-time.Duration(h.latest.Swap(int64(now))) > longWork || h.spins[how].skip() {
		return notAtAll
	}
	return how
}

// waitedUntil keeps the time that a wait has taken from counting as work.
func (h *history) waitedUntil(now time.Duration) { h.latest.Store(int64(now)) }

func (h *history) ranOut(how spinMode) { h.spins[how].failed() }

func (h *history) succeeded(how spinMode) {
	h.spins[how].succeeded()
	if owed := h.owed.Load(); owed > 0 && how == yielding {
		h.owed.Store(owed - 1)
	}
}

// yielded notes a yield, and reports whether to go on yielding.
func (h *history) yielded(from, to time.Duration) (goOn bool) {
	took, usual := to-from, time.Duration(h.usualYield.Load())
	if took <= min(lateYield+8*usual, lateInACrowd) {
		h.usualYield.Store(int64(usual + (took-usual)/8))
		return true
	}
	if h.owed.Swap(paybackSpins) == 0 {
		h.late.Store(0)
		h.pause.Store(0)
	}
	if h.late.Add(1) < lateBeforePause {
		return true
	}
	h.late.Store(0)
	pause := min(max(4*time.Duration(h.pause.Load()), shortestPause), longestPause)
	h.pause.Store(int64(pause))
	// Processes share the clock, so those that end a pause at a round time try again together.
	// A crowd that sleeps is so slow that one which tried alone would always be late.
	h.pauseEnd.Store(int64(to.Truncate(pause) + pause))
	return false
}
