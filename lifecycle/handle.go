package lifecycle

import (
	"slices"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// A Handle names one entry of a scope. It is a small, comparable value. Copies
// are safe, and so are handles kept after their entry has closed: they never
// come to mean another. The zero Handle names nothing.
type Handle struct {
	at  unsafe.Pointer // is an *entry, which is kept from reflection as in Scope
	gen uint32
}

func (h Handle) entry() *entry { return (*entry)(h.at) }

// live reports whether h's entry still exists. The entry is locked.
func (h Handle) live() bool { return h.entry().gen == h.gen }

// open reports whether h's entry exists and has not begun to close.
func (h Handle) open() bool { return h.live() && h.entry().state == stateOpen }

// ifLive calls fn with h's entry locked, and reports false if there is no such entry.
func (h Handle) ifLive(fn func(*entry)) bool {
	if h.entry() == nil {
		return false
	}
	s := h.entry().lock()
	defer s.mu.Unlock()
	live := h.live()
	if live {
		fn(h.entry())
	}
	return live
}

// Close releases the entry ahead of its scope, after any that depend on it, and
// the scope forgets it. It waits for users of the entry, and for a close that
// is already under way. Only the call that ran the release returns its error.
func (h Handle) Close() error { return h.close(nil, nil) }

// path returns the entry's path, for as long as that can be known.
func (h Handle) path() string {
	if h.entry() == nil {
		return "(zero Handle)"
	}
	s := h.entry().lock()
	defer s.mu.Unlock()
	if h.entry().kind == kindPlain && !h.live() {
		return "(closed entry)"
	}
	return h.entry().path()
}

// fail returns err as the error of an operation on h, or nil.
func (h Handle) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return errs.Op(op, h.path(), h.explain(err))
}

// explain turns a bare ErrClosed into the reason why h is not open, if it is not.
func (h Handle) explain(err error) error {
	if v := h.visit(); err == ErrClosed && (v.at == nil || v.state != stateOpen) { //nolint:errorlint // One that is wrapped says more already.
		return h.closedError()
	}
	return err
}

// Detach makes the scope forget the entry without releasing it: for what a C
// call has consumed. It may be called inside the entry's own [Ref.Use], even
// while a Close waits for that; later uses get [ErrClosed]. Entries that depended
// on it no longer do. A shared value stays usable through its other owners, and
// is never released. For what C has made a part of something else, see [HandOver].
//
// Detaching a child scope makes it a root, which the caller must close.
func (h Handle) Detach() error {
	if h.entry() == nil {
		return h.fail("detach", errNoHandle)
	}
	if h.entry().kind == kindScope {
		return h.fail("detach", move(h, nil))
	}
	return h.fail("detach", h.detach())
}

func (h Handle) detach() error {
	e, by := h.entry(), wait.Caller()
	s := e.lock()
	if h.live() && e.state == stateClosing {
		// The closer may be waiting for the very Use that has consumed it.
		e.extras().detached = true
		s.mu.Unlock()
		return nil
	}
	if !h.open() {
		s.mu.Unlock()
		return ErrClosed
	}
	if e.kind == kindRef {
		e.noteCloser(by)
		e.gate().shut()
	}
	return discard(s, e)
}

// SetCost replaces the entry's [Cost], for a resource that grows or whose size
// is known only once it is open. If the new cost breaks a limit, the error is
// [ErrLimit] and nothing changes. A scope has no cost of its own.
func (h Handle) SetCost(u Usage) error {
	if h.entry() == nil {
		return h.fail("set cost of", errNoHandle)
	}
	if h.entry().kind == kindScope {
		return h.fail("set cost of", errScopeCost)
	}
	if err := u.validate(); err != nil {
		return h.fail("set cost of", err)
	}
	var over *overrun
	if !h.ifLive(func(e *entry) { over = e.scope().budget.reprice(e, u.atLeastOne()) }) {
		return h.fail("set cost of", ErrClosed)
	}
	return h.fail("set cost of", over.explain())
}

// SetInterrupt gives the entry an [Interrupt] function, if it has none. A release
// may call it just before it does something slow, which spares an entry that is
// usually quick the cost of the option. It does nothing to a scope, to a shared
// value or to a closed entry.
func (h Handle) SetInterrupt(fn func()) {
	h.ifLive(func(e *entry) {
		if fn != nil && e.kind != kindScope && e.extras().interrupt == nil && e.more.shared == nil {
			e.more.interrupt = &interrupter{fn: fn}
		}
	})
}

// Backing lists the kernel objects behind an entry.
type Backing struct {
	FDs    []int  // descriptors, or on Windows handles
	Memory []byte // a mapping; only its address and capacity are kept
	PIDs   []int  // child processes, each with its descendants
}

// SetBacking says which kernel objects the entry holds, in place of any said
// before. The leak checker then reports them once, as this entry, and a
// [Snapshot] shows the memory of the processes. It is optional, and does
// nothing to a closed entry.
func (h Handle) SetBacking(b Backing) {
	h.ifLive(func(e *entry) {
		if len(b.PIDs) == 0 && e.origin == nil && (e.more == nil || e.more.backing == nil) {
			return // Nobody will ask.
		}
		start := uintptr(unsafe.Pointer(unsafe.SliceData(b.Memory)))
		e.extras().backing = &origin.Backing{
			FDs: slices.Clone(b.FDs), PIDs: slices.Clone(b.PIDs), Start: start, End: start + uintptr(cap(b.Memory)),
		}
	})
}
