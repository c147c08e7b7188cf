package lifecycle

import (
	"syscall"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/internal/wait"
)

// traced is an entry as package origin, and so the leak checker, sees it.
type traced entry

// newOrigin returns the Record of an entry that the caller is making, or nil if nobody is recording.
func newOrigin() *origin.Record {
	if !tracing.Recording() {
		return nil
	}
	return recordOrigin()
}

// recordOrigin is apart so that newOrigin is inlined.
func recordOrigin() *origin.Record {
	r := origin.New()
	r.Stack = wait.Blame(r.Stack)
	return r
}

// register gives e, which is locked or unpublished, an origin, unless that is nil.
func (e *entry) register(r *origin.Record) {
	if r != nil {
		e.origin = r
		r.Register((*traced)(e))
	}
}

// locked calls fn with the entry locked, and reports false if r is no longer its origin.
func (t *traced) locked(r *origin.Record, fn func(*entry)) bool {
	e := (*entry)(t)
	guard := e.lock()
	defer guard.mu.Unlock()
	if e.origin != r {
		return false
	}
	fn(e)
	return true
}

func (t *traced) Describe(r *origin.Record) (d origin.Description, live bool) {
	live = t.locked(r, func(e *entry) {
		if e.more != nil && e.more.backing != nil {
			d.Backing = *e.more.backing
		}
		switch {
		case e.kind == kindScope:
			d.Scope, d.Permanent = true, e.asScope().flags&flagPermanent != 0
		case e.state != stateOpen: // The value may be changing.
		case e.kind == kindRef:
			d.Conn, _ = e.target.(guarded).held().(syscall.Conn)
		default:
			d.Conn, _ = e.target.(syscall.Conn)
		}
	})
	return d, live
}

func (t *traced) Path(r *origin.Record) (path string) {
	t.locked(r, func(e *entry) { path = e.path() })
	return path
}

func (t *traced) Resources(r *origin.Record, yield func(origin.Resource)) {
	describe := func(e *entry) {
		w := e.weight()
		held := origin.Resource{Name: e.name, Cost: units.Usage(new(tally).count(w))}
		if w.shared != nil {
			held.Shared = w.shared
		}
		yield(held)
	}
	if t.kind != kindScope {
		t.locked(r, describe)
		return
	}
	for e := range (*entry)(t).asScope().resources {
		describe(e)
	}
}

func (t *traced) Owner() origin.Entry {
	if s := (*entry)(t).parent(); s != nil {
		return (*traced)(&s.self)
	}
	return nil
}
