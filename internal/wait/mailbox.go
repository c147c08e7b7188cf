package wait

import (
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// Waking a goroutine that is locked to its thread takes some ten microseconds each way. So after
// a call, a Thread spins for the next, and a sender who finds it spinning spins for the result.
// That pays only while both have a processor and short calls come in a run. Each time that it does not,
// the thread goes without for twice as many calls.
const (
	// listenFor outlasts the waking of a sender who has slept. That takes up to 100 µs beside a
	// thread that spins, since another has to steal the sender from its processor.
	listenFor = 200 * time.Microsecond
	awaitFor  = 20 * time.Microsecond
	mostSkips = 256
)

// A mailbox takes one call while its thread spins.
type mailbox struct {
	_    [64]byte             // This keeps the spinning off the cache lines of its neighbours.
	slot atomic.Pointer[call] // is nil while it is closed
	// gaveUp says that a sender has spun in vain, as it does when both are on one processor.
	gaveUp atomic.Bool
	_      [64]byte

	// Only the thread uses these.
	began            time.Duration // is when the latest call did
	listening        bool
	skips, skipsLeft int
}

// vacant is in the slot of a mailbox that is open.
var vacant = new(call)

func (m *mailbox) isOpen() bool { return m.slot.Load() == vacant }

// post reports whether the thread has taken c. If so, a short call has ended by now.
func (m *mailbox) post(c *call) bool {
	if !m.slot.CompareAndSwap(vacant, c) {
		return false
	}
	spin(awaitFor, c.done.IsSet)
	if !c.done.IsSet() {
		m.gaveUp.Store(true)
	}
	return true
}

// close returns the call that has been posted, if one has.
func (m *mailbox) close() *call {
	if c := m.slot.Swap(nil); c != vacant {
		return c
	}
	return nil
}

// runInARow runs c, unless it is nil, and then each call that follows closely.
func (t *Thread) runInARow(c *call) {
	m := &t.mailbox
	for c != nil {
		m.began = goroutine.Now()
		t.runThen(c, t.prepareMailbox)
		if m.listening {
			spin(listenFor, func() bool { return !m.isOpen() })
		}
		c = m.close()
		if m.listening && c == nil {
			m.backOff()
		}
	}
}

func (m *mailbox) backOff() {
	m.skips = min(2*m.skips+1, mostSkips)
	m.skipsLeft, m.listening = m.skips, false
}

// prepareMailbox runs before a sender is told that its call has ended, since it may be back at once.
func (t *Thread) prepareMailbox() {
	m := &t.mailbox
	wasListening := m.listening
	m.listening = false
	senderGaveUp := m.gaveUp.Load()
	if senderGaveUp {
		m.gaveUp.Store(false)
	}
	if senderGaveUp || goroutine.Now()-m.began > awaitFor { // The sender has gone to sleep, and would wake late.
		if wasListening {
			m.backOff()
		}
		return
	}
	if wasListening {
		m.skips = max(m.skips-1, 0)
	}
	select {
	case <-t.stop:
		return
	default:
	}
	select {
	case queued := <-t.calls: // Those who sleep come first, or one quick sender would shut them out.
		m.slot.Store(queued)
	default:
		m.listening, m.skipsLeft = m.skipsLeft == 0 && t.bubble == 0, max(m.skipsLeft-1, 0)
		if m.listening {
			m.slot.Store(vacant)
		}
	}
}

// spin returns once done is true, or the time is up.
func spin(longest time.Duration, done func() bool) {
	const betweenClocks = 64
	for deadline := time.Duration(0); ; {
		for range betweenClocks {
			if done() {
				return
			}
		}
		if now := goroutine.Now(); deadline == 0 {
			deadline = now + longest
		} else if now > deadline {
			return
		}
	}
}
