package lifecycle

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
)

// shared is what the owners of one value have in common.
type shared struct {
	owners atomic.Int64

	// Guarded by budgets.
	cost    Usage
	holders map[*budget]int // counts the owners that each limit covers
}

// share makes twin, in dst, a second owner of the Ref h. It calls copyValue at
// a moment when the value cannot be released.
func share(h Handle, twin *entry, dst *scope, copyValue func()) error {
	if dst.missing() {
		return errs.ErrNoScope
	}
	born := newOrigin()
	topology.Lock()
	defer topology.Unlock()
	locks := lockSet{}
	over, err := locks.share(h, twin, dst)
	if over == nil && err == nil {
		copyValue()
		twin.register(born)
	}
	locks.unlock()
	if err := cmp.Or(err, over.explain()); err != nil {
		return fmt.Errorf("with %s: %w", dst.Path(), h.explain(err))
	}
	return nil
}

func (l lockSet) share(h Handle, twin *entry, dst *scope) (*overrun, error) {
	src := h.entry().scope()
	l.add(src)
	l.add(dst)
	if !h.open() || dst.sealed {
		return nil, ErrClosed
	}
	if src.thread != dst.thread {
		return nil, errThread
	}
	x := h.entry().extras()
	var needs []Handle
	for _, d := range x.needs {
		l.addOwner(d.target().entry())
		if !d.isCut.Load() {
			needs = append(needs, d.target())
		}
	}
	if _, ok := l.addOpen(needs); !ok {
		return nil, ErrClosed // The value is about to be closed, as a dependent.
	}
	if x.shared == nil {
		x.shared = src.budget.beginSharing(x.cost.atLeastOne())
	}
	if over := dst.budget.charge(weight{shared: x.shared}); over != nil {
		return over, nil
	}

	x.shared.owners.Add(1)
	twin.owner, twin.more = unsafe.Pointer(dst), &extras{shared: x.shared, backing: x.backing, interrupt: x.interrupt}
	for _, on := range needs {
		twin.more.needs = append(twin.more.needs, attach(twin.handle(), on))
	}
	dst.link(twin)
	return nil, nil
}

// beginSharing returns the record for a value with one owner, whose cost is
// already charged to b.
func (b *budget) beginSharing(cost Usage) *shared {
	sh := &shared{cost: cost, holders: map[*budget]int{}}
	sh.owners.Store(1)
	budgets.Lock()
	defer budgets.Unlock()
	for ; b != nil; b = b.outer {
		sh.hold(b)
	}
	return sh
}

// hold counts one more holder within b, and reports whether it is the first.
func (sh *shared) hold(b *budget) bool {
	sh.holders[b]++
	return sh.holders[b] == 1
}

// letGo undoes hold, and reports whether that was the last holder.
func (sh *shared) letGo(b *budget) bool {
	sh.holders[b]--
	if sh.holders[b] > 0 {
		return false
	}
	delete(sh.holders, b)
	return true
}
