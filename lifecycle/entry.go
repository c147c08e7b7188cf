package lifecycle

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/goroutine"
)

// Locking. An entry is guarded by the mutex of the scope that owns it; a root
// scope's entry by its own. Only the holder of topology may lock two scopes at
// once. budgets, and the registry of origins, may be locked under a scope. No
// lock is held while a release or an open function runs.

type kind uint8

const (
	kindPlain kind = iota // from Add or Defer; its memory is reused
	kindRef               // embedded in a Ref
	kindScope             // embedded in a Scope
)

type state uint8

const (
	stateOpen      state = iota
	stateOpening         // has its place and its charge, but no resource yet
	stateClosing         // refuses changes, and waits for dependents and users
	stateReleasing       // its release has begun
)

// An entry is one owned thing, and a node in its owner's list.
type entry struct {
	name         string
	target       io.Closer      // by kind: the resource, a guarded, or the *Scope
	older, newer *entry         // older also links the owner's spare entries
	owner        unsafe.Pointer // *Scope; atomic, because lock reads it unlocked
	more         *extras
	driver       goroutine.ID // who is opening or closing it, if anyone
	gen          uint32       // advances when the entry ends, which outdates its handles
	state        state
	kind         kind
	moved        bool // may live in another scope's memory, so it is not reused
}

// extras holds what most entries do without.
type extras struct {
	cost       Usage // zero means one resource and nothing else
	consumed   bool  // detached while it was closing
	shared     *shared
	interrupt  *interrupter
	origin     *origin
	backing    *backing
	needs      []*edge       // to the entries that this one depends on
	dependents *edge         // the newest edge from an entry that depends on this one
	settled    chan struct{} // closed when the driver lets go
	then       []Handle      // closes that the driver owes once this entry has ended
}

func (e *entry) extras() *extras {
	if e.more == nil {
		e.more = new(extras)
	}
	return e.more
}

func (e *entry) scope() *Scope { return (*Scope)(atomic.LoadPointer(&e.owner)) }

// lock locks the scope that guards e, and returns it.
func (e *entry) lock() *Scope {
	for {
		s := e.scope()
		s.mu.Lock()
		if e.scope() == s {
			return s
		}
		s.mu.Unlock()
	}
}

func (e *entry) handle() Handle { return Handle{e, e.gen} }

func (e *entry) asScope() *Scope { return e.target.(*Scope) }

// parent returns the scope that owns e, or nil for a root.
func (e *entry) parent() *Scope {
	if s := e.scope(); &s.self != e {
		return s
	}
	return nil
}

// path joins the names from the root down to e. A plain entry must be locked
// or driven by the caller, or its name may be the next tenant's.
func (e *entry) path() string {
	names := []string{e.name}
	for s := e.parent(); s != nil; s = s.self.parent() {
		names = append(names, s.self.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// letGo gives up the role of driver, and wakes whoever waits for that.
func (e *entry) letGo() {
	e.driver = 0
	if x := e.more; x != nil && x.settled != nil {
		close(x.settled)
		x.settled = nil
	}
}

// link makes e the newest entry of s, which is locked.
func (s *Scope) link(e *entry) {
	e.older = s.newest
	if s.newest != nil {
		s.newest.newer = e
	}
	s.newest = e
}

func (s *Scope) unlink(e *entry) {
	if e.newer != nil {
		e.newer.older = e.older
		if e.older != nil {
			e.older.newer = e.newer
		}
		e.newer = nil
	} else if s.newest = e.older; e.older != nil {
		e.older.newer = nil
	}
	e.older = nil
}

// forget ends e, which the caller drives and s guards. s is locked. The caller
// owes the returned extras, if any, their needs and their then.
func (s *Scope) forget(e *entry) *extras {
	x := e.more
	if s.budget != nil && e.kind != kindScope {
		s.budget.refund(e.weight())
	}
	if e != &s.self {
		s.unlink(e)
	}
	e.driver = 0
	if x != nil {
		e.letGo()
		for x.dependents != nil {
			x.dependents.cut()
		}
		if x.origin != nil {
			x.origin.unregister()
		}
		e.more = nil
	}
	e.gen++
	if e.kind == kindPlain {
		e.target = nil
		s.keepSpare(e)
	}
	return x
}

// closerFunc lets a function stand where an io.Closer does, without allocating.
type closerFunc func() error

func (f closerFunc) Close() error { return f() }
