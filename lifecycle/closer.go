package lifecycle

import (
	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/goroutine"
)

// A closer carries out one call of Close.
//
// It drives a stack of entries, each of which needs the next one closed first:
// a scope needs its entries, and any entry needs its dependents. The stack is
// explicit so that the work can go on from a deferred call, after a release has
// panicked or called Goexit.
type closer struct {
	self  goroutine.ID
	top   *entry
	below []*entry
	cause error
	out   *outcome // nil until there is something to report
	then  []Handle // closes that our releases asked for and could not wait for

	releasing bool         // top's release has started
	interrupt *interrupter // top's, to retire when it ends

	crew *crew // set when this is one of the closers of an Unordered scope
}

// close closes h's entry. The error is also appended to *into, if there is one,
// even when the call ends in a panic or a Goexit.
func (h Handle) close(cause error, into *error) error {
	if h.e == nil {
		return nil
	}
	c := closer{self: goroutine.Current(), cause: cause}
	c.begin(h)
	return c.run(into)
}

// run finishes all that c has begun, and reports.
func (c *closer) run(into *error) error {
	returned := false
	defer func() {
		if !returned {
			c.finishUnwinding(recover(), into)
		}
	}()
	c.work()
	returned = true
	if c.out == nil {
		return nil
	}
	return c.report(into)
}

// finishUnwinding is the rest of run, from a deferred call. Raising the panic
// again there, above the frames that panicked, keeps them in the traceback.
func (c *closer) finishUnwinding(recovered any, into *error) {
	defer func() { _ = c.report(into) }()
	c.survive(recovered)
	c.persist()
}

// persist is work that outlasts any number of panics and Goexits.
func (c *closer) persist() {
	done := false
	defer func() {
		if !done {
			c.persist() // a Goexit cannot be stopped, only outlasted
		}
	}()
	for !done {
		func() {
			defer func() {
				if !done {
					c.survive(recover())
				}
			}()
			c.work()
			done = true
		}()
	}
}

// survive records that the caller's code did not return, and moves past it.
func (c *closer) survive(recovered any) {
	path := "(a call on this thread)"
	if c.top != nil {
		path = c.top.path()
	}
	c.outcome().unwound(path, recovered)
	if c.releasing {
		c.finish()
	}
}

func (c *closer) report(into *error) error {
	recovered, err := c.out.take()
	if into != nil {
		*into = multierr.Append(*into, err)
	}
	if recovered != nil {
		panic(recovered)
	}
	return err
}

func (c *closer) outcome() *outcome {
	if c.out == nil {
		c.out = new(outcome)
	}
	return c.out
}

func (c *closer) work() {
	for {
		for c.top != nil {
			if c.top.kind == kindScope {
				c.stepScope(c.top.asScope())
			} else {
				c.stepResource(c.top)
			}
		}
		if len(c.then) == 0 || c.crew != nil {
			return
		}
		h := c.then[0]
		c.then = c.then[1:]
		c.self = goroutine.Current()
		c.begin(h)
	}
}

// begin takes on h with an empty stack: it claims the entry, or waits until it
// has ended, or leaves it to the close under way that it would have to wait for.
func (c *closer) begin(h Handle) {
	if c.claimAlone(h) {
		return
	}
	for c.top == nil {
		blocker, stuck := c.findBlocker(h)
		if !stuck {
			var ended bool
			if ended, blocker, stuck = c.take(h); ended {
				break
			}
		}
		if stuck && c.postpone(h, blocker) {
			return
		}
	}
	if c.top == nil && h.e.kind == kindScope {
		c.collect(h.e.asScope())
	}
}

// claimAlone claims h if it is plain to see that nothing can block it.
func (c *closer) claimAlone(h Handle) bool {
	e := h.e
	s := e.lock()
	simple := e.kind != kindScope
	if !simple {
		inner := e.asScope()
		if inner != s { // a root guards itself, which saves a lock
			s.mu.Unlock()
			inner.mu.Lock()
		}
		if simple = !inner.entangled(); inner != s {
			inner.mu.Unlock()
			s = e.lock()
		}
	}
	if !simple || !h.live() || e.driver != 0 || e.hasDependents() {
		s.mu.Unlock()
		return false
	}
	c.push(s, e)
	return true
}

// take claims h, or waits for its driver to let go. ended means that the entry
// is gone; stuck, that its driver is waiting for blocker, which is ours.
func (c *closer) take(h Handle) (ended bool, blocker Handle, stuck bool) {
	e := h.e
	s := e.lock()
	if !h.live() {
		s.mu.Unlock()
		return true, Handle{}, false
	}
	if e.driver == 0 {
		c.push(s, e)
		return false, Handle{}, false
	}
	x := e.extras()
	if x.settled == nil {
		x.settled = make(chan struct{})
	}
	settled := x.settled
	s.mu.Unlock()
	blocker, stuck = c.wait(h, settled)
	return false, blocker, stuck
}

// push claims e, and unlocks s, which guards it.
func (c *closer) push(s *Scope, e *entry) {
	e.state, e.driver = stateClosing, c.self
	if c.top != nil {
		c.below = append(c.below, c.top)
	}
	c.top = e
	cause := c.cause
	if e == &s.self && cause == nil && s.rare == nil {
		s.sealed = true // all there is to sealing this root
		s.mu.Unlock()
		return
	}
	if s.sealed && s.rare != nil && s.rare.cause != nil {
		cause = s.rare.cause
	}
	s.mu.Unlock()
	if e.kind == kindScope {
		e.asScope().seal(cause)
	}
}

func (c *closer) pop() {
	c.top, c.releasing, c.interrupt = nil, false, nil
	if n := len(c.below); n > 0 {
		c.top, c.below = c.below[n-1], c.below[:n-1]
	}
}

// first closes h, or waits for it, before the top entry goes on.
func (c *closer) first(h Handle) {
	if _, blocker, stuck := c.take(h); stuck {
		c.abandon(blocker)
	}
}

// stepScope makes some progress on the scope at the top of the stack.
func (c *closer) stepScope(s *Scope) {
	guard := s.self.lock()
	if d, ok := s.self.newestDependent(); ok {
		guard.mu.Unlock()
		c.firstDependent(d)
		return
	}
	if guard != s {
		guard.mu.Unlock()
		s.mu.Lock()
	}
	for e := s.newest; e != nil; e = s.newest {
		if s.opening > 0 {
			// An open function may be using anything in the scope.
			for e.state != stateOpening {
				e = e.older
			}
		} else if s.flags&flagUnordered != 0 && e.older != nil {
			c.closeTogether(s)
			return
		}
		if !s.isSimple(e) {
			h := e.handle()
			s.mu.Unlock()
			c.first(h)
			return
		}
		c.releaseSimple(s)
	}
	s.returnBlock()
	if guard == s && s.rare == nil && s.self.more == nil && s.thread == nil {
		s.forget(&s.self) // all there is to finishing this root
		s.mu.Unlock()
		c.pop()
		return
	}
	unreported := s.rare != nil && len(s.rare.unreported) > 0
	s.mu.Unlock()
	if unreported {
		c.collect(s)
	}
	s.stopThread()
	c.finish()
}

// isSimple reports whether closing e, an entry of the locked s, takes nothing
// but a call of its release.
func (s *Scope) isSimple(e *entry) bool {
	return e.kind == kindPlain && e.more == nil && e.driver == 0 && s.thread == nil
}

// releaseSimple releases the newest entries of s while they are simple, with one
// lock for each and without pushing them. s is locked, and is again on return.
func (c *closer) releaseSimple(s *Scope) {
	var releasing *entry
	defer func() {
		if releasing != nil {
			c.below = append(c.below, &s.self)
			c.top, c.releasing = releasing, true
		}
	}()
	for e := s.newest; e != nil && s.isSimple(e); e = s.newest {
		e.state, e.driver, releasing = stateReleasing, c.self, e
		s.mu.Unlock()
		if err := e.target.Close(); err != nil {
			c.outcome().add(opError("close", e.path(), err))
		}
		releasing = nil
		s.mu.Lock()
		if x := s.forget(e); x != nil {
			s.mu.Unlock()
			c.settle(x)
			s.mu.Lock()
			return
		}
	}
}

// stepResource makes some progress on the resource at the top of the stack.
func (c *closer) stepResource(e *entry) {
	s := e.lock()
	if d, ok := e.newestDependent(); ok {
		s.mu.Unlock()
		c.firstDependent(d)
		return
	}
	var sharing *shared
	var interrupt *interrupter
	if e.more != nil {
		sharing, interrupt = e.more.shared, e.more.interrupt
	}
	s.mu.Unlock()

	if e.kind == kindRef {
		if empty := e.target.(guarded).users().shut(); empty != nil {
			interrupt.fire()
			await(empty)
		}
	}
	if interrupt != nil && interrupt.due.Load() {
		interrupt.fire()
	}
	s.mu.Lock()
	e.state = stateReleasing
	consumed := e.more != nil && e.more.consumed
	s.mu.Unlock()

	last := sharing == nil || !consumed && sharing.owners.Add(-1) == 0
	if c.releasing = true; last {
		c.interrupt = interrupt
	}
	var err error
	switch {
	case consumed:
	case !last:
		e.target.(guarded).drop()
	case s.thread != nil:
		// The entry keeps its scope, and so the thread, alive.
		_, err = s.thread.do(e.target.Close, true)
	default:
		err = e.target.Close()
	}
	if err != nil {
		c.outcome().add(opError("close", e.path(), err))
	}
	c.finish()
}

// finish ends the top entry.
func (c *closer) finish() {
	c.interrupt.retire()
	s := c.top.lock()
	x := s.forget(c.top)
	s.mu.Unlock()
	c.pop()
	c.settle(x)
}

// settle does what is owed for the extras of an entry that has ended.
func (c *closer) settle(x *extras) {
	if x == nil {
		return
	}
	if x.shared == nil {
		x.interrupt.retire() // one that its release has set
	}
	for _, d := range x.needs {
		d.untie()
	}
	c.then = append(c.then, x.then...)
}
