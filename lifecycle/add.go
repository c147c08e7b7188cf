package lifecycle

import (
	"errors"
	"io"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// Add hands c over to s, which closes it in its turn. The caller does not close
// c, even on error: if s refuses it ([ErrClosed], [ErrLimit]), c is closed
// before Add returns.
func (s *Scope) Add(name string, c io.Closer, opts ...OwnOption) (Handle, error) {
	in := s.inner()
	if c == nil {
		return Handle{}, errs.Op("add", in.pathTo(name), errors.New("the closer or function is nil; pass one"))
	}
	return in.adopt(nil, name, c, opts, false)
}

// Defer is [Scope.Add] for a function: release runs exactly once, and at once
// if s refuses it.
func (s *Scope) Defer(name string, release func() error, opts ...OwnOption) (Handle, error) {
	if release == nil {
		return s.Add(name, nil)
	}
	return s.Add(name, closerFunc(release), opts...)
}

// adopt takes over a resource that already exists, or releases it unless the caller is
// to keep it. e is the entry of a Ref, or nil for a plain one.
func (s *scope) adopt(e *entry, name string, target io.Closer, opts []OwnOption, callerKeeps bool) (Handle, error) {
	h, opening, err := s.insert(e, name, target, opts, false)
	switch {
	case err != nil && callerKeeps:
		return Handle{}, errs.Op("add", s.pathTo(name), err)
	case err != nil:
		released := callError("close", s.pathTo(name), wait.Finish(releaseOn(s.thread, target)))
		return Handle{}, multierr.Append(errs.Op("add", s.pathTo(name), err), released)
	case opening:
		return reservation{s, h.entry()}.commit("add", callerKeeps)
	}
	return h, nil
}

// insert charges the limits for a new entry, links it and ties its dependencies. If it
// has any, or is yet to be opened, it is left opening, as the caller's reservation.
func (s *scope) insert(e *entry, name string, target io.Closer, opts []OwnOption, unopened bool) (h Handle, opening bool, err error) {
	if s.missing() {
		return Handle{}, false, errs.ErrNoScope
	}
	var x *extras
	opening = unopened
	if len(opts) > 0 {
		x = new(extras)
	}
	for i := range opts {
		if err := opts[i].apply(s, x); err != nil {
			return Handle{}, false, err
		}
		opening = opening || len(opts[i].needs) > 0
	}
	born, outside := newOrigin(), knownOutsideBubbles()

	s.mu.Lock()
	if s.sealed {
		s.mu.Unlock()
		return Handle{}, false, s.closedError()
	}
	if s.budget != nil {
		if over := s.charge(x); over != nil {
			s.mu.Unlock()
			return Handle{}, false, over.explain()
		}
	}
	if e == nil {
		e = s.newEntry()
	} else {
		e.owner = unsafe.Pointer(s)
	}
	e.name, e.target, e.more, e.madeOutside = name, target, x, outside
	if opening {
		e.state, e.claimedBy = stateOpening, wait.Self()
		s.opening++
	}
	s.link(e)
	e.register(born)
	h = e.handle()
	s.mu.Unlock()

	for i := range opts {
		for _, on := range opts[i].needs {
			if err := x.tie(h, on.whole()); err != nil {
				return Handle{}, false, multierr.Append(err, reservation{s, e}.cancel())
			}
		}
	}
	return h, opening, nil
}

// A reservation is an entry in stateOpening, claimed by the caller, who must commit
// or cancel it. Until then, closing its scope or a dependency waits.
type reservation struct {
	s *scope
	e *entry
}

// commit opens the entry for use. If a close came meanwhile, it releases the
// resource instead, unless the caller is to keep it.
func (r reservation) commit(op string, callerKeeps bool) (Handle, error) {
	s, e := r.s, r.e
	s.mu.Lock()
	s.opening--
	if s.sealed || e.more != nil && len(e.more.postponed) > 0 {
		err := errs.Op(op, e.path(), closedError(s.closedBy))
		if callerKeeps {
			return Handle{}, multierr.Append(err, discard(s, e))
		}
		e.state = stateClosing
		c := closer{self: e.claimedBy}
		c.stack.push(e)
		s.mu.Unlock()
		return Handle{}, multierr.Append(err, c.run(nil))
	}
	if s.newest != e {
		// What was added while this was opening may be a part of it.
		s.unlink(e)
		s.link(e)
	}
	e.state, e.claimedBy = stateOpen, 0
	e.announceChange()
	h := e.handle()
	s.mu.Unlock()
	return h, nil
}

// cancel gives the reservation up. An error comes from closes that waited for it.
func (r reservation) cancel() error {
	r.s.mu.Lock()
	r.s.opening--
	return discard(r.s, r.e)
}
