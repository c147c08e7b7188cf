package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// An edge says that dependent must close before on. It is a node in the list of
// on's dependents, and is guarded as on is.
type edge struct {
	dependent    Handle
	on           Handle // is read through target, since HandOver may change it
	older, newer *edge
	isCut        atomic.Bool
}

func (d *edge) target() Handle { return Handle{atomic.LoadPointer(&d.on.at), d.on.gen} }

// attach makes an edge. The entry on is locked and open.
func attach(dependent, on Handle) *edge {
	d := &edge{dependent: dependent, on: on}
	d.link()
	return d
}

func (d *edge) link() {
	x := d.target().entry().extras()
	d.older = x.dependents
	if d.older != nil {
		d.older.newer = d
	}
	x.dependents = d
}

func (d *edge) unlink() {
	if d.newer != nil {
		d.newer.older = d.older
	} else {
		d.target().entry().more.dependents = d.older
	}
	if d.older != nil {
		d.older.newer = d.newer
	}
	d.older, d.newer = nil, nil
}

// cut takes d out of its list, which is locked.
func (d *edge) cut() {
	if !d.isCut.Swap(true) {
		d.unlink()
	}
}

// redirect moves d from one Ref to another. Both are locked, and all live Refs have the same generation.
func (d *edge) redirect(to Handle) {
	d.unlink()
	atomic.StorePointer(&d.on.at, to.at)
	d.link()
}

func (d *edge) untie() {
	for done := false; !done; {
		on := d.target()
		s := on.entry().lock()
		done = d.target() == on
		if done {
			d.cut()
		}
		s.mu.Unlock()
	}
}

// tie makes h, which is opening and has the extras x, depend on another entry.
// Nothing can depend on h yet, so there can be no cycle.
func (x *extras) tie(h, on Handle) error {
	if on.entry() == nil {
		return fmt.Errorf("dependency: %w", errNoHandle)
	}
	s := on.entry().lock()
	if !on.open() {
		s.mu.Unlock()
		return closedDependency(on)
	}
	x.needs = append(x.needs, attach(h, on))
	s.mu.Unlock()
	return nil
}

func closedDependency(on Handle) error {
	return fmt.Errorf("its dependency %s is %w", on.path(), on.closedError())
}

func (e *entry) hasDependents() bool { return e.more != nil && e.more.dependents != nil }

// AddDependency is [DependsOn] for an entry that already exists, a scope included:
// from now on, closing any of hs closes h first. A dependency that would make a
// cycle is an error, as is one for a value that is already shared. On error nothing changes.
func (h Handle) AddDependency(hs ...Handle) error {
	return h.fail("add dependency to", h.dependOn(hs))
}

func (h Handle) dependOn(hs []Handle) error {
	if h.entry() == nil || slices.Contains(hs, Handle{}) {
		return errNoHandle
	}
	topology.Lock()
	defer topology.Unlock()
	hs = convert(hs, Handle.whole)
	for _, on := range hs {
		if h.needs(on) {
			return fmt.Errorf("on %s: %w", on.path(), errCycle)
		}
	}

	locks := lockSet{}
	locks.addOwner(h.entry())
	if !h.open() {
		locks.unlock()
		return ErrClosed
	}
	if x := h.entry().more; x != nil && x.shared != nil && x.shared.owners.Load() > 1 {
		locks.unlock()
		return errors.New("it has other owners, which would outlive the dependency; add it before sharing")
	}
	if closed, ok := locks.addOpen(hs); !ok {
		locks.unlock()
		return closedDependency(closed)
	}
	x := h.entry().extras()
	for _, on := range hs {
		x.need(h, on)
	}
	locks.unlock()
	return nil
}

// need makes h, whose extras are x, depend on another entry unless it already does.
// Both are locked.
func (x *extras) need(h, on Handle) {
	// Edges that a Detach has cut are swept out only when the list is full, which
	// spreads the cost over the additions.
	if x.needed == nil || len(x.needs) == cap(x.needs) {
		x.needs = slices.DeleteFunc(x.needs, func(d *edge) bool { return d.isCut.Load() })
		x.needs, x.needed = slices.Grow(x.needs, len(x.needs)+1), map[Handle]bool{}
		for _, d := range x.needs {
			x.needed[d.target()] = true
		}
	}
	if !x.needed[on] {
		x.needs, x.needed[on] = append(x.needs, attach(h, on)), true
	}
}
