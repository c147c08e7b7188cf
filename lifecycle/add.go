package lifecycle

import (
	"errors"
	"io"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/tracing"
)

// Add hands c over to s, which closes it in its turn. The caller does not close
// c, even on error: if s refuses it ([ErrClosed], [ErrLimit]), c is closed
// before Add returns.
func (s *Scope) Add(name string, c io.Closer, opts ...OwnOption) (Handle, error) {
	if c == nil {
		return Handle{}, opError("add", s.pathTo(name), errors.New("the closer or function is nil; pass one"))
	}
	if len(opts) == 0 && !s.missing() && !tracing.Recording() {
		s.mu.Lock()
		if !s.sealed && s.budget == nil {
			e := s.newEntry()
			e.name, e.target = name, c
			s.link(e)
			h := e.handle()
			s.mu.Unlock()
			return h, nil
		}
		s.mu.Unlock()
	}
	return s.adopt(nil, name, c, opts)
}

// Defer is [Scope.Add] for a function: release runs exactly once, and at once
// if s refuses it.
func (s *Scope) Defer(name string, release func() error, opts ...OwnOption) (Handle, error) {
	if release == nil {
		return s.Add(name, nil)
	}
	return s.Add(name, closerFunc(release), opts...)
}

// adopt takes over a resource that already exists, or releases it. e is the
// entry of a Ref, or nil for a plain one.
func (s *Scope) adopt(e *entry, name string, target io.Closer, opts []OwnOption) (Handle, error) {
	p, err := s.reserve(e, name, target, opts)
	if err == nil {
		return p.commit("add")
	}
	err = opError("add", s.pathTo(name), err)
	if failed := s.releaseRefused(target); failed != nil {
		err = multierr.Append(err, opError("close", s.pathTo(name), failed))
	}
	return Handle{}, err
}

// releaseRefused releases a resource on the thread of s, while there is one.
func (s *Scope) releaseRefused(target io.Closer) error {
	if !s.missing() && s.thread != nil {
		if ran, err := s.thread.do(target.Close, false); ran {
			return err
		}
	}
	return target.Close()
}

// A place is an entry in stateOpening, driven by the caller, who must commit or
// cancel it. Until then, closing its scope or a dependency waits.
type place struct {
	s *Scope
	e *entry
}

// reserve charges the limits and ties the dependencies for a new entry.
func (s *Scope) reserve(e *entry, name string, target io.Closer, opts []OwnOption) (place, error) {
	if s.missing() {
		return place{}, errNoScope
	}
	var x *extras
	var born *origin
	if tracing.Recording() {
		born = newOrigin()
	}
	w := weight{cost: oneResource}
	if len(opts) > 0 {
		x = new(extras)
		for i := range opts {
			if err := opts[i].apply(x); err != nil {
				return place{}, err
			}
		}
		w.cost = x.cost.atLeastOne()
	}

	s.mu.Lock()
	if s.sealed {
		s.mu.Unlock()
		return place{}, ErrClosed
	}
	if over := s.budget.charge(w); over != nil {
		s.mu.Unlock()
		return place{}, over.explain()
	}
	if e == nil {
		e = s.newEntry()
	} else {
		e.owner = unsafe.Pointer(s)
	}
	e.name, e.target, e.more = name, target, x
	e.state, e.driver = stateOpening, goroutine.Current()
	s.link(e)
	s.opening++
	born.register(e)
	h := e.handle()
	s.mu.Unlock()

	p := place{s, e}
	for i := range opts {
		for _, on := range opts[i].needs {
			if err := x.tie(h, on); err != nil {
				return place{}, multierr.Append(err, p.cancel())
			}
		}
	}
	return p, nil
}

// commit opens the entry for use. If a close came meanwhile, it releases the
// resource instead.
func (p place) commit(op string) (Handle, error) {
	s, e := p.s, p.e
	s.mu.Lock()
	s.opening--
	if s.sealed || e.more != nil && len(e.more.then) > 0 {
		e.state = stateClosing
		c := closer{self: e.driver, top: e}
		err := opError(op, e.path(), ErrClosed)
		s.mu.Unlock()
		return Handle{}, multierr.Append(err, c.run(nil))
	}
	if s.newest != e {
		// What was added while this was opening may be a part of it.
		s.unlink(e)
		s.link(e)
	}
	e.state = stateOpen
	e.letGo()
	h := e.handle()
	s.mu.Unlock()
	return h, nil
}

// cancel gives the place up. An error comes from closes that waited for it.
func (p place) cancel() error {
	var c closer
	p.s.mu.Lock()
	p.s.opening--
	x := p.s.forget(p.e)
	p.s.mu.Unlock()
	c.settle(x)
	return c.run(nil)
}
