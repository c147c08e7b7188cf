package lifecycle

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// Locking. An entry is guarded by the mutex of the scope that owns it; a root
// scope's entry by its own. Only the holder of topology may lock two scopes at
// once. budgets, a stock, and the registry of package origin may be locked under a scope.
// No lock is held during a wait, or while a function of the user's runs.

type kind uint8

const (
	kindPlain kind = iota // comes from Add or Defer, and its memory is reused
	kindRef               // is embedded in a Ref
	kindScope             // is embedded in a Scope
)

// An entry moves through these states, and never back. A task must claim it before
// it moves it on, and others wait for the claim to end.
//
//	from       to         who, and when
//	           opening    Scope.insert, for Acquire and while DependsOn is tied
//	           open       Scope.insert, Scope.Child and Ref.Share
//	opening    open       reservation.commit
//	opening    closing    reservation.commit, if a Close came meanwhile
//	opening    releasing  reservation.cancel; there is nothing to release
//	open       closing    closer.claim; or closer.postpone, which leaves it unclaimed
//	open       releasing  Handle.Detach; there is nothing to release
//	closing    releasing  closer.step, once dependents, entries and users are gone
//	releasing  (ended)    closer.end, which alone ends an entry, and advances gen
type state uint8

const (
	stateOpen      state = iota
	stateOpening         // is linked and charged, but has no resource yet
	stateClosing         // refuses changes, and waits for dependents, entries and users
	stateReleasing       // has had its release called, or has none to call
)

// An entry is one owned thing, and a node in its owner's list.
type entry struct {
	name         string
	target       io.Closer      // is by kind the resource, a guarded, or the *Scope
	older, newer *entry         // older also links the owner's spare entries
	owner        unsafe.Pointer // is a *Scope; atomic, because lock reads it unlocked
	more         *extras
	origin       *origin.Record
	claimedBy    wait.Task // is opening or closing it, if not zero
	gen          uint32    // advances when the entry ends, which outdates its handles
	state        state
	kind         kind
	moved        bool // says that it may lie in another scope's memory, so it is not reused
	madeOutside  bool // says that it is known to have been made in no testing/synctest bubble
}

// extras holds what most entries do without.
type extras struct {
	cost      Usage // counts as at least one resource
	detached  bool  // says that the release is to be skipped, after Detach or HandOver
	shared    *shared
	interrupt *interrupter
	backing   *origin.Backing

	onDeadline func() // is as in unexported.OnDeadline

	needs      []*edge         // lead to the entries that this one depends on
	needed     map[Handle]bool // indexes needs, once AddDependency has been called
	dependents *edge           // is the newest edge from an entry that depends on this one

	changed   *wait.Event // is set when the claim ends, or the last user leaves
	postponed []Handle    // must be closed by the claimant once this entry has ended
	blocker   Handle      // is what the latest Close of this entry was postponed behind
}

// extras returns those of e, which is locked, and makes them if need be.
func (e *entry) extras() *extras {
	if e.more == nil {
		e.more = new(extras)
	}
	return e.more
}

func (e *entry) scope() *scope { return (*scope)(atomic.LoadPointer(&e.owner)) }

// lock locks the scope that guards e, and returns it.
func (e *entry) lock() *scope {
	for {
		s := e.scope()
		s.mu.Lock()
		if e.scope() == s {
			return s
		}
		s.mu.Unlock()
	}
}

func (e *entry) handle() Handle { return Handle{at: unsafe.Pointer(e), gen: e.gen} }

func (e *entry) asScope() *scope { return e.target.(*scope) }

// gate returns the gate that e, which is a Ref's, is embedded in.
func (e *entry) gate() *gate {
	return (*gate)(unsafe.Add(unsafe.Pointer(e), -int(unsafe.Offsetof(gate{}.entry))))
}

// parent returns the scope that owns e, or nil for a root.
func (e *entry) parent() *scope {
	if s := e.scope(); &s.self != e {
		return s
	}
	return nil
}

// path joins the names from the root down to e. A plain entry must be locked
// or claimed by the caller, or its name may be the next tenant's.
func (e *entry) path() string {
	names := []string{e.name}
	for s := e.parent(); s != nil; s = s.self.parent() {
		names = append(names, s.self.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// nextChange returns the event to wait for before looking at e again. e is locked.
func (e *entry) nextChange() *wait.Event {
	x := e.extras()
	if x.changed == nil {
		x.changed = new(wait.Event)
	}
	return x.changed
}

// announceChange wakes whoever waits for nextChange. e is locked.
func (e *entry) announceChange() {
	if x := e.more; x != nil && x.changed != nil {
		x.changed.Set()
		x.changed = nil
	}
}

// link makes e the newest entry of s, which is locked.
func (s *scope) link(e *entry) {
	e.older = s.newest
	if s.newest != nil {
		s.newest.newer = e
	}
	s.newest = e
}

func (s *scope) unlink(e *entry) {
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		s.newest = e.older
	}
	if e.older != nil {
		e.older.newer = e.newer
	}
	e.older, e.newer = nil, nil
}

// closerFunc lets a function stand where an io.Closer does, without allocating.
type closerFunc func() error

func (f closerFunc) Close() error { return f() }
