package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// topology is held to change who owns or needs an entry that already exists.
// The owners of live entries stay put under it, and its holder alone may lock several scopes.
var topology sync.Mutex

// A lockSet is the scopes that the holder of topology has locked.
type lockSet map[*scope]bool

func (l lockSet) add(s *scope) {
	if !l[s] {
		l[s] = true
		s.mu.Lock()
	}
}

// addOwner locks the scope that guards e. That can change even now, if e has ended
// and its memory is being reused.
func (l lockSet) addOwner(e *entry) {
	for s := (*scope)(nil); s != e.scope(); l.add(s) {
		s = e.scope()
	}
}

// addOpen locks the entries hs, and returns the first that is not open.
func (l lockSet) addOpen(hs []Handle) (closed Handle, ok bool) {
	for _, h := range hs {
		l.addOwner(h.entry())
		if !h.open() {
			return h, false
		}
	}
	return Handle{}, true
}

func (l lockSet) unlock() {
	for s := range l {
		s.mu.Unlock()
	}
}

var errIntoItself = errors.New("a scope cannot move into itself or its descendant; choose a scope outside it")

// MoveTo makes s the owner of the entry, which becomes its newest. h and its
// copies stay valid. A scope can be moved too, a root included, but not into
// its own descendant. Nothing moves to another thread, nor on or off one, apart
// from an [OnThread] scope, which takes its thread along. On error ([ErrClosed],
// [ErrLimit], a dependency cycle) nothing changes.
func (h Handle) MoveTo(s *Scope) error {
	in := s.inner()
	switch {
	case h.entry() == nil:
		return h.fail("move", errNoHandle)
	case in.missing():
		return h.fail("move", errs.ErrNoScope)
	}
	if err := move(h, in); err != nil {
		return h.fail("move", fmt.Errorf("to %s: %w", in.Path(), h.explain(err)))
	}
	return nil
}

// move gives h to dst. A nil dst makes a root of a scope.
func move(h Handle, dst *scope) error {
	topology.Lock()
	defer topology.Unlock()
	if dst != nil && h.needs(dst.Handle()) {
		if e := h.entry(); e.kind == kindScope && dst.isWithin(e.asScope()) {
			return errIntoItself
		}
		return errCycle
	}
	locks := lockSet{}
	over, err := locks.move(h, dst)
	locks.unlock()
	return cmp.Or(err, over.explain())
}

func (l lockSet) move(h Handle, dst *scope) (*overrun, error) {
	e := h.entry()
	l.addOwner(e)
	if !h.open() {
		return nil, ErrClosed
	}
	src := e.parent()
	var from, to *budget
	var has, gets *wait.Thread
	if src != nil {
		from, has = src.budget, src.thread
	}
	if dst != nil {
		l.add(dst)
		if dst.sealed {
			return nil, ErrClosed
		}
		to, gets = dst.budget, dst.thread
	}
	if e.kind == kindScope {
		has = e.asScope().thread
	}
	if has != gets && (e.kind != kindScope || e.asScope().flags&flagOwnsThread == 0) {
		return nil, errThread
	}
	if from != to {
		if over := l.rebudget(e, from, to); over != nil {
			return over, nil
		}
	}

	if src != nil {
		src.blockUnfit = src.blockUnfit || e.kind == kindPlain
		src.unlink(e)
	}
	if dst != nil {
		dst.link(e)
	} else {
		dst = e.asScope()
		l.add(dst)
	}
	e.moved = e.moved || src != dst
	atomic.StorePointer(&e.owner, unsafe.Pointer(dst))
	return nil, nil
}

// rebudget carries the charges of e, and of all within it, to other limits.
func (l lockSet) rebudget(e *entry, from, to *budget) *overrun {
	var weights []weight
	var scopes []*scope
	for todo := []*entry{e}; len(todo) > 0; {
		e, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if e.kind != kindScope {
			weights = append(weights, e.weight())
			continue
		}
		s := e.asScope()
		l.add(s)
		scopes = append(scopes, s)
		for in := s.newest; in != nil; in = in.older {
			todo = append(todo, in)
		}
	}

	budgets.Lock()
	defer budgets.Unlock()
	drainStocks() // A stock must not follow its budget under other limits.
	if over := transfer(weights, from, to); over != nil {
		return over
	}
	// No cursor may stay in what moves, and outer budgets come before inner ones here.
	for _, s := range scopes {
		if s.budget != nil {
			s.budget.root.focus()
		}
	}
	for _, s := range scopes {
		switch b := s.budget; {
		case b == from:
			s.budget = to
		case b.scope == s && b.outer == from:
			b.placeUnder(to)
		case b.scope == s:
			b.placeUnder(b.outer)
		}
	}
	return nil
}
