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
	dependent, on Handle
	older, newer  *edge
	isCut         atomic.Bool
}

// attach makes an edge. The entry on is locked and open.
func attach(dependent, on Handle) *edge {
	x := on.e.extras()
	d := &edge{dependent: dependent, on: on, older: x.dependents}
	if d.older != nil {
		d.older.newer = d
	}
	x.dependents = d
	return d
}

// cut takes d out of its list, which is locked.
func (d *edge) cut() {
	if d.isCut.Swap(true) {
		return
	}
	if d.newer != nil {
		d.newer.older = d.older
	} else {
		d.on.e.more.dependents = d.older
	}
	if d.older != nil {
		d.older.newer = d.newer
	}
	d.older, d.newer = nil, nil
}

func (d *edge) untie() {
	s := d.on.e.lock()
	d.cut()
	s.mu.Unlock()
}

// tie makes h, which is opening and has the extras x, depend on another entry.
// Nothing can depend on h yet, so there can be no cycle.
func (x *extras) tie(h, on Handle) error {
	if on.e == nil {
		return fmt.Errorf("dependency: %w", errNoHandle)
	}
	s := on.e.lock()
	if !on.open() {
		s.mu.Unlock()
		return closedDependency(on)
	}
	x.needs = append(x.needs, attach(h, on))
	s.mu.Unlock()
	return nil
}

func closedDependency(on Handle) error {
	return fmt.Errorf("its dependency %s is %w", on.path(), ErrClosed)
}

func (e *entry) hasDependents() bool { return e.more != nil && e.more.dependents != nil }

// AddDependency is [DependsOn] for an entry that already exists, a scope included:
// from now on, closing any of hs closes h first. A dependency that would make a
// cycle is an error, as is one for a value that is already shared. On error nothing changes.
func (h Handle) AddDependency(hs ...Handle) error {
	return h.fail("add dependency to", h.dependOn(hs))
}

func (h Handle) dependOn(hs []Handle) error {
	if h.e == nil || slices.Contains(hs, Handle{}) {
		return errNoHandle
	}
	topology.Lock()
	defer topology.Unlock()
	for _, on := range hs {
		if h.needs(on) {
			return fmt.Errorf("on %s: %w", on.path(), errCycle)
		}
	}

	var locks lockSet
	locks.addOwner(h.e)
	if !h.open() {
		locks.unlock()
		return ErrClosed
	}
	if x := h.e.more; x != nil && x.shared != nil && x.shared.owners.Load() > 1 {
		locks.unlock()
		return errors.New("it has other owners, which would outlive the dependency; add it before sharing")
	}
	if closed, ok := locks.addOpen(hs); !ok {
		locks.unlock()
		return closedDependency(closed)
	}
	x := h.e.extras()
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
			x.needed[d.on] = true
		}
	}
	if !x.needed[on] {
		x.needs, x.needed[on] = append(x.needs, attach(h, on)), true
	}
}
