package lifecycle

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
)

// A part is a Ref that has no entry, and is guarded by the gate of another.
type part[T any] struct {
	Ref[T]
	held T
}

// Part returns a Ref for a value that lives inside whole, and that whole frees: a ring of a
// polygon, or a variable of a file. It is valid for as long as whole is, and a use of it holds off
// the close of whole. It is no entry, so any number may be made and dropped.
//
// A part owns nothing. Closing it does nothing, and it cannot be moved, shared or handed over. An
// entry that depends on its Handle depends on whole. The part of a nil Ref acts as a closed one.
func Part[T, W any](whole *Ref[W], v T) *Ref[T] {
	p := &part[T]{held: v}
	p.gate, p.value = unsafe.Pointer(whole.guard()), unsafe.Pointer(&p.held)
	return &p.Ref
}

// borrowedGen is the generation in the Handle of a part. No entry reaches it, so only what looks
// for it takes that Handle for a live one.
const borrowedGen = math.MaxUint32

var errBorrowed = errors.New("this is only a part of it, which owns nothing; use the Ref that it belongs to")

func (h Handle) isBorrowed() bool { return h.gen == borrowedGen }

// whole returns h, or for a part, the Handle of what it belongs to.
func (h Handle) whole() Handle {
	if h.isBorrowed() {
		return h.entry().gate().current().lifelong()
	}
	return h
}

// HandOver records that a C call has made child a part of parent, which will free it. The release
// of child never runs, and from now on it and its parts act as a [Part] of parent. What depended on
// child depends on parent, and parent depends on what child did. Its [Interrupt] function goes to parent
// too. Its [Cost] is dropped, so raise that of parent.
//
// Make the C call and this one inside a Use or a loan of both, if anything may close either meanwhile. [Ref.Peek] is
// not enough: a release that is waiting for the lock cannot be called off. Since C has
// already taken the value, child is given up even if parent is closed. Only if child is closed or a
// part, or parent is nil or a part of child, does nothing change. A child that has other owners is
// an error too, because those would outlive it.
func HandOver[T, P any](child *Ref[T], parent *Ref[P]) error {
	const op = "hand over"
	h := child.Handle()
	switch {
	case h.at == nil:
		return errs.Op(op, "(nil or zero Ref)", ErrClosed)
	case parent.guard() == nil:
		return h.fail(op, errors.New("the parent is a nil or zero Ref; pass the one that has taken it"))
	}
	given, err := handOver(h, parent.guard())
	if given {
		if late := h.detach(); !errors.Is(late, ErrClosed) { // A Close may have ended it first, without a release.
			err = multierr.Append(err, late)
		}
	}
	return h.fail(op, err)
}

// handOver does all but end the entry, and reports whether that is to be done.
func handOver(h Handle, parent *gate) (given bool, err error) {
	topology.Lock()
	defer topology.Unlock()
	child, parent := h.entry().gate(), parent.current()
	to := parent.lifelong()
	switch {
	case h.isBorrowed() || child.current() != child:
		return false, errBorrowed
	case parent == child:
		return false, errors.New("the parent is the same thing, or a part of it")
	}
	cyclic, needs := edgesFor(h, to)

	locks := lockSet{}
	defer locks.unlock()
	locks.addOwner(&child.entry)
	locks.addOwner(&parent.entry)
	if !h.live() || child.state == stateReleasing {
		return false, ErrClosed
	}
	x := child.entry.extras()
	x.detached = true
	if x.shared != nil && x.shared.owners.Load() > 1 {
		err = errors.New("it has other owners, which can still reach it after its parent has freed it; close those first")
	}
	if !to.live() || parent.state == stateReleasing {
		return true, fmt.Errorf("its new parent %s is %w", parent.path(), ErrClosed)
	}

	child.extras().heir.Store(parent)
	child.shut()
	if child.inUse() {
		parent.enter()
		child.extras().holding = parent
	}
	x.handOverInterrupt(parent)
	for x.dependents != nil {
		if d := x.dependents; cyclic[d] {
			d.cut()
		} else {
			d.redirect(to)
		}
	}
	for _, on := range needs {
		locks.addOwner(on.entry())
		if on.live() && on.entry().state != stateReleasing {
			parent.entry.extras().need(to, on)
		}
	}
	return true, err
}

// edgesFor returns the edges to child that would make a cycle if they led to parent, and those
// dependencies of child that parent can take on without one.
func edgesFor(child, parent Handle) (cyclic map[*edge]bool, needs []Handle) {
	var inward, outward []*edge
	child.ifLive(func(e *entry) {
		outward = append(outward, e.extras().needs...)
		for d := e.more.dependents; d != nil; d = d.older {
			inward = append(inward, d)
		}
	})
	cyclic = map[*edge]bool{}
	for _, d := range inward {
		cyclic[d] = d.dependent.needs(parent)
	}
	for _, d := range outward {
		if !d.isCut.Load() && !parent.needs(d.target()) {
			needs = append(needs, d.target())
		}
	}
	return cyclic, needs
}
