package lifecycle

import (
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/tracing"
)

// A gate is the entry of a Ref, with the count of its users.
//
// One word holds both the count and whether the gate is open, so that no user can
// slip in after a close. It is the number of users, plus gateOpen until the entry's
// claimant takes that away. So the zero gate is shut. A caller who is refused is
// counted for a moment too, and leaves like any other.
type gate struct {
	users atomic.Int64
	entry
}

const gateOpen = 1 << 62

// enter counts the caller, who must leave even if it reports false.
func (g *gate) enter() bool { return g.users.Add(1) > gateOpen/2 }

func (g *gate) leave() {
	if g.users.Add(-1) <= 0 {
		g.wakeCloser()
	}
}

func (g *gate) wakeCloser() {
	if g.scope() != nil { // The zero Ref has none.
		s := g.lock()
		g.announceChange()
		s.mu.Unlock()
	}
}

// shut refuses newcomers. It reports whether this call did so under users.
func (g *gate) shut() (underUsers bool) {
	return g.users.Load() > gateOpen/2 && g.users.Add(-gateOpen) > 0
}

// inUse reports whether anybody is still inside a gate that has been shut.
func (g *gate) inUse() bool { return g.users.Load() > 0 }

// A ticket makes all copies of one Loan count as one. Loans have one only while
// tracing is on. Tickets are reused, so that Borrow still allocates nothing.
type ticket struct{ serial atomic.Uint64 }

var tickets = sync.Pool{New: func() any { return new(ticket) }}

// A pass is a Loan's right to leave a gate once.
type pass struct {
	gate   *gate
	ticket *ticket
	serial uint64
}

func newPass(g *gate) pass {
	if !tracing.Enabled() {
		return pass{gate: g}
	}
	t := tickets.Get().(*ticket)
	return pass{g, t, t.serial.Load()}
}

func (p pass) giveUp() {
	if p.ticket != nil {
		if !p.ticket.serial.CompareAndSwap(p.serial, p.serial+1) {
			return // A copy has already left.
		}
		tickets.Put(p.ticket)
	}
	p.gate.leave()
}
