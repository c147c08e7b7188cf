package lifecycle

import (
	"slices"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
)

// A Handle names one entry of a scope. It is a small, comparable value. Copies
// are safe, and so are handles kept after their entry has closed: they never
// come to mean another. The zero Handle names nothing.
type Handle struct {
	e   *entry
	gen uint32
}

// live reports whether h's entry still exists. The entry is locked.
func (h Handle) live() bool { return h.e.gen == h.gen }

// open reports whether h's entry exists and has not begun to close.
func (h Handle) open() bool { return h.live() && h.e.state == stateOpen }

// Close releases the entry ahead of its scope, after any that depend on it, and
// the scope forgets it. It waits for users of the entry, and for a close that
// is already under way. Only the call that ran the release returns its error.
func (h Handle) Close() error { return h.close(nil, nil) }

// path returns the entry's path, for as long as that can be known.
func (h Handle) path() string {
	if h.e == nil {
		return "(zero Handle)"
	}
	s := h.e.lock()
	defer s.mu.Unlock()
	if h.e.kind == kindPlain && !h.live() {
		return "(closed entry)"
	}
	return h.e.path()
}

// fail returns err as the error of an operation on h, or nil.
func (h Handle) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return errs.Op(op, h.path(), err)
}

// Detach makes the scope forget the entry without releasing it: for what a C
// call has consumed. It may be called inside the entry's own [Ref.Use], even
// while a Close waits for that; later uses get [ErrClosed]. Entries that depended
// on it no longer do. A shared value stays usable through its other owners, and
// is never released.
//
// Detaching a child scope makes it a root, which the caller must close.
func (h Handle) Detach() error {
	if h.e == nil {
		return h.fail("detach", errNoHandle)
	}
	if h.e.kind == kindScope {
		return h.fail("detach", move(h, nil))
	}
	e := h.e
	s := e.lock()
	if h.live() && e.state == stateClosing {
		// The closer may be waiting for the very Use that has consumed it.
		e.extras().detached = true
		s.mu.Unlock()
		return nil
	}
	if !h.open() {
		s.mu.Unlock()
		return h.fail("detach", ErrClosed)
	}
	if e.kind == kindRef {
		e.target.(guarded).users().shut()
	}
	return discard(s, e)
}

// SetCost replaces the entry's [Cost], for a resource that grows or whose size
// is known only once it is open. If the new cost breaks a limit, the error is
// [ErrLimit] and nothing changes. A scope has no cost of its own.
func (h Handle) SetCost(u Usage) error {
	if h.e == nil {
		return h.fail("set cost of", errNoHandle)
	}
	if h.e.kind == kindScope {
		return h.fail("set cost of", errScopeCost)
	}
	if err := u.validate(); err != nil {
		return h.fail("set cost of", err)
	}
	s := h.e.lock()
	if !h.live() {
		s.mu.Unlock()
		return h.fail("set cost of", ErrClosed)
	}
	over := s.budget.reprice(h.e, u.atLeastOne())
	s.mu.Unlock()
	return h.fail("set cost of", over.explain())
}

// SetInterrupt gives the entry an [Interrupt] function, if it has none. A release
// may call it just before it does something slow, which spares an entry that is
// usually quick the cost of the option. It does nothing to a scope, to a shared
// value or to a closed entry.
func (h Handle) SetInterrupt(fn func()) {
	if h.e == nil || h.e.kind == kindScope || fn == nil {
		return
	}
	s := h.e.lock()
	defer s.mu.Unlock()
	if !h.live() {
		return
	}
	if x := h.e.extras(); x.interrupt == nil && x.shared == nil {
		x.interrupt = &interrupter{fn: fn}
	}
}

// Backing lists the kernel objects behind an entry.
type Backing struct {
	FDs    []int
	Memory []byte // a mapping; only its address and capacity are kept
	PIDs   []int  // child processes, each with its descendants
}

// SetBacking says which kernel objects the entry holds, in place of any said
// before. The leak checker then reports them once, as this entry, and a
// [Snapshot] shows the memory of the processes. It is optional, and does
// nothing to a closed entry.
func (h Handle) SetBacking(b Backing) {
	if h.e == nil {
		return
	}
	s := h.e.lock()
	defer s.mu.Unlock()
	if !h.live() || len(b.PIDs) == 0 && h.e.origin == nil && (h.e.more == nil || h.e.more.backing == nil) {
		return // Nobody will ask.
	}
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b.Memory)))
	h.e.extras().backing = &origin.Backing{
		FDs: slices.Clone(b.FDs), PIDs: slices.Clone(b.PIDs), Start: start, End: start + uintptr(cap(b.Memory)),
	}
}
