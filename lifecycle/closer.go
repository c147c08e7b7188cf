package lifecycle

import (
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// A closer carries out one call of Close. Every entry ends here, by one path.
//
// It claims a stack of entries, each of which needs the one above it closed first:
// a scope needs its entries, and any entry needs its dependents. Each step looks at
// the top entry afresh, and does one thing for it. So the work can go on from a
// deferred call after a release has panicked, or move to another goroutine.
//
// The plainest close goes through work, begin, claim, step, release and end. The
// other files hold what a close may meet on that way:
//
//	release.go    users, interrupts, the release itself, and the end
//	selfwait.go   an entry that another has claimed, or that this very task is closing
//	unordered.go  a scope whose entries close at the same time
//	handoff.go    a caller that is a scope's thread, and has to wait
//	outcome.go    errors and panics
type closer struct {
	self  wait.Task
	by    origin.Stack // is that of the call of Close while tracing, and otherwise zero
	cause error        // is for the contexts of the scopes that it seals
	out   *outcome     // is nil until there is something to report

	next      Handle // is what to claim once the stack is empty
	stack     stack
	postponed []Handle     // are closes that our releases asked for, and could not wait for
	rest      func() error // is what the top entry's release has left for wait.OffThread

	group *closerGroup // is set in the closers of an Unordered scope's entries
	home  *wait.Thread // is the thread that this Close was called on, once it has left that
	away  *departure   // is set on that thread, while the work goes on elsewhere
}

// close closes h's entry. The error is also appended to *into, if there is one,
// even when the call ends in a panic or a Goexit.
func (h Handle) close(cause error, into *error) error {
	var c closer // A literal would be built aside and copied, which costs a tenth of a close.
	c.self, c.by, c.cause, c.next = wait.Self(), wait.Caller(), cause, h
	return c.run(into)
}

// run does all of c's work, and reports.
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
	return c.out.report(into)
}

// finishUnwinding is the rest of run, from a deferred call. Raising the panic
// again there, above the frames that panicked, keeps them in the traceback.
func (c *closer) finishUnwinding(recovered any, into *error) {
	defer func() { _ = c.out.report(into) }()
	c.noteUnwinding(recovered)
	c.persist()
}

// persist is work that outlasts any number of panics and Goexits.
func (c *closer) persist() {
	done := false
	defer func() {
		if !done {
			c.persist() // A Goexit cannot be stopped, only outlasted.
		}
	}()
	for !done {
		func() {
			defer func() {
				if !done {
					c.noteUnwinding(recover())
				}
			}()
			c.work()
			done = true
		}()
	}
}

// noteUnwinding records that a function of the user's did not return.
func (c *closer) noteUnwinding(recovered any) {
	path := "(a call on this thread)"
	if e := c.stack.top(); e != nil {
		path = e.path()
	}
	c.outcome().unwound(path, recovered)
}

func (c *closer) outcome() *outcome {
	if c.out == nil {
		c.out = new(outcome)
	}
	return c.out
}

// root returns what the Close was called on.
func (c *closer) root() Handle {
	if c.stack.depth > 0 {
		return c.stack.at(0).handle()
	}
	return c.next
}

func (c *closer) traced() bool { return c.by != 0 }

// work takes steps until nothing is left to do.
func (c *closer) work() {
	for {
		switch e := c.stack.top(); {
		case e != nil:
			c.step(e.lock(), e)
		case c.next.entry() != nil:
			c.begin()
		case len(c.postponed) > 0 && c.group == nil:
			c.next, c.postponed = c.postponed[0], c.postponed[1:]
		case c.away != nil:
			c.awaitReturn()
		default:
			return
		}
	}
}

// begin claims c.next, or waits for its claimant, or leaves it to a close under way
// that cannot end before this one has.
func (c *closer) begin() {
	h := c.next
	c.next = Handle{}
	if c.group != nil { // The group's boss has already looked for what is in the way.
		c.closeFirstIfLive(h)
		return
	}
	if c.traced() && c.refusesOwnUse(h) {
		return
	}
	if s := h.lockIfIndependent(); s != nil {
		c.claim(s, h.entry())
		return
	}
	if blocker, stuck := c.findBlocker(h); stuck {
		c.postpone(h, blocker)
		return
	}
	s := h.entry().lock()
	switch {
	case !h.live():
		s.mu.Unlock()
		c.takeUnreported(h.entry())
	case h.entry().claimedBy == 0:
		c.claim(s, h.entry())
	default:
		c.next = h
		c.awaitClaimant(s, h) // A blocker that this finds is found again next time.
	}
}

// closeFirst claims h, which the top entry needs closed, or waits for its claimant.
// It unlocks s, which guards h.
func (c *closer) closeFirst(s *scope, h Handle) {
	if h.entry().claimedBy == 0 {
		c.claim(s, h.entry())
	} else if blocker, stuck := c.awaitClaimant(s, h); stuck {
		c.abandon(blocker)
	}
}

// closeFirstIfLive is closeFirst for an entry that may have ended, and reports
// whether it was live.
func (c *closer) closeFirstIfLive(h Handle) bool {
	s := h.entry().lock()
	if !h.live() {
		s.mu.Unlock()
		return false
	}
	c.closeFirst(s, h)
	return true
}

// claim puts e on the stack, and unlocks s, which guards it.
func (c *closer) claim(s *scope, e *entry) {
	e.state, e.claimedBy = stateClosing, c.self
	c.stack.push(e)
	if e.kind != kindScope {
		e.noteCloser(c.by)
		c.step(s, e)
		return
	}
	cause := c.cause
	if s.sealed && s.more != nil && s.more.cause != nil {
		cause = s.more.cause
	}
	s.mu.Unlock()
	e.asScope().seal(cause, c.by)
}

// step makes some progress on e, the top entry, and unlocks s, which guards it.
func (c *closer) step(s *scope, e *entry) {
	switch {
	case e.state == stateReleasing && c.rest != nil:
		s.mu.Unlock()
		c.finishRelease(e)
	case e.state == stateReleasing:
		c.end(s, e)
	case e.hasDependents():
		d := e.more.dependents
		s.mu.Unlock()
		if !c.closeFirstIfLive(d.dependent) {
			d.untie() // Its closer is about to, but may not be running.
		}
	case e.kind == kindScope:
		c.stepScope(s, e.asScope())
	case c.clearOfUsers(s, e):
		c.release(s, e)
	}
}

// stepScope closes an entry of s, or finishes with s if it is empty. It unlocks
// guard, which guards s as an entry.
func (c *closer) stepScope(guard, s *scope) {
	if guard != s {
		guard.mu.Unlock()
		s.mu.Lock()
	}
	e := s.newest
	switch {
	case e == nil:
		s.returnBlock()
		s.dropStocks()
		unreported := s.more != nil && len(s.more.unreported) > 0
		s.mu.Unlock()
		if unreported {
			c.takeUnreported(&s.self)
		}
		s.stopThread()
		guard = s.self.lock()
		s.self.state = stateReleasing
		c.end(guard, &s.self)
	case s.opening > 0:
		// An open function may be using anything in the scope.
		for e.state != stateOpening {
			e = e.older
		}
		c.closeFirst(s, e.handle())
	case s.flags&flagUnordered != 0 && e.older != nil:
		c.closeTogether(s)
	default:
		c.closeFirst(s, e.handle())
	}
}
