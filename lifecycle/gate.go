package lifecycle

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

// A gate is the entry of a Ref, with the count of its users.
//
// One word holds both the count and whether the gate is open, so that no user can
// slip in after a close. It is the number of users, plus gateShut once the entry's
// claimant has added that. A caller who is refused is counted for a moment too, and
// leaves like any other.
type gate struct {
	users atomic.Int64
	rare  atomic.Pointer[gateExtras] // is set under the entry's lock
	entry
	closedBy origin.Stack // is that of the first Close or deadline, while tracing; it is guarded as the entry is
}

// gateExtras holds what most gates do without.
type gateExtras struct {
	threadBound bool                 // is constant
	heir        atomic.Pointer[gate] // guards the value, once that has been handed over

	// This is the first heir, which the gate stays inside until its own users have left. It is guarded as the entry is.
	holding *gate
}

const gateShut = -1 << 62

// extras is for the holder of the entry's lock.
func (g *gate) extras() *gateExtras {
	if g.rare.Load() == nil {
		g.rare.Store(new(gateExtras))
	}
	return g.rare.Load()
}

// lifelong returns the handle that the gate's entry has for all of its life.
func (g *gate) lifelong() Handle { return Handle{at: unsafe.Pointer(&g.entry)} }

// current returns the gate that guards the value now, which is g unless that has been handed over.
func (g *gate) current() *gate {
	x := g.rare.Load()
	if x == nil || x.heir.Load() == nil {
		return g
	}
	for next := x; next != nil && next.heir.Load() != nil; next = g.rare.Load() {
		g = next.heir.Load()
	}
	x.heir.Store(g) // A long line of heirs is walked once.
	return g
}

// enter counts the caller, who must leave even if it reports false.
func (g *gate) enter() bool { return g.users.Add(1) > gateShut/2 }

func (g *gate) leave() {
	if g.users.Add(-1) <= gateShut {
		g.wakeCloser()
	}
}

func (g *gate) wakeCloser() {
	var heir *gate
	s := g.lock()
	g.announceChange()
	if x := g.rare.Load(); x != nil && !g.inUse() {
		heir, x.holding = x.holding, nil
	}
	s.mu.Unlock()
	if heir != nil {
		heir.leave()
	}
}

func (g *gate) isOpen() bool { return g.users.Load() > gateShut/2 }

// shut refuses newcomers. It reports whether this call did so under users.
func (g *gate) shut() (underUsers bool) { return g.isOpen() && g.users.Add(gateShut) > gateShut }

// inUse reports whether anybody is still inside a gate that has been shut.
func (g *gate) inUse() bool { return g.users.Load() > gateShut }

// isPlain reports whether enter and leave are all that a user has to do. g may be nil.
func (g *gate) isPlain() bool { return g != nil && g.rare.Load() == nil && !tracing.Recording() }

var (
	errNoRef       = errs.Op("use", "(nil or zero Ref)", ErrClosed)
	errWrongThread = errors.New("it is bound to the thread of its scope, and the caller is on another; use it inside Scope.DoOnThread")
)

// find returns the gate that guards the value, if that is open to the caller. g may be nil.
func (g *gate) find() (*gate, error) {
	if g == nil {
		return nil, errNoRef
	}
	if g.isBoundElsewhere() { // That holds even once the value has been handed over.
		return nil, errs.Op("use", g.path(), errWrongThread)
	}
	for g = g.current(); !g.isOpen(); g = g.current() {
		if g.current() == g { // Otherwise it has just been handed over.
			return nil, errs.Op("use", g.path(), g.lifelong().closedError())
		}
	}
	if g.isBoundElsewhere() {
		return nil, errs.Op("use", g.path(), errWrongThread)
	}
	return g, nil
}

func (g *gate) isBoundElsewhere() bool {
	x := g.rare.Load()
	return x != nil && x.threadBound && g.current().isOpen() && g.scope().thread != wait.CurrentThread()
}

// admit enters the gate that guards the value. While tracing, it lists the caller among users.
func (g *gate) admit(users *userTable) (pass, error) {
	for {
		found, err := g.find()
		switch {
		case err != nil:
			return pass{}, err
		case !found.enter():
			found.leave()
		case tracing.Enabled():
			return users.add(found.lifelong(), found), nil
		default:
			return pass{gate: found}, nil
		}
	}
}
