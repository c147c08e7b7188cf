package lifecycle

import (
	"cmp"
	"io"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
)

// These are the last steps of a closer, for an entry that has no dependents left.

// clearOfUsers shuts new users out of e, and reports whether its release can begin.
// If not, it unlocks s, and either interrupts or waits.
func (c *closer) clearOfUsers(s *scope, e *entry) bool {
	interrupt, inUse := e.interrupter(), false
	if e.kind == kindRef {
		g := e.gate()
		underUsers := g.shut()
		if underUsers && interrupt != nil {
			interrupt.due.Store(true)
		}
		inUse = g.inUse()
	}
	switch {
	case interrupt != nil && interrupt.due.Load() && !interrupt.finished.IsSet():
		s.mu.Unlock()
		interrupt.fire(nil)
		c.await(&interrupt.finished)
	case inUse:
		changed := e.nextChange()
		s.mu.Unlock()
		c.await(changed)
	default:
		return true
	}
	return false
}

// release calls the release of e, unless it is detached or has another owner. It unlocks s, which guards e.
func (c *closer) release(s *scope, e *entry) {
	e.state = stateReleasing
	if x := e.more; x != nil && (x.detached || x.shared != nil && x.shared.owners.Add(-1) > 0) {
		x.leaveInterruptToOtherOwners()
		s.mu.Unlock()
		return
	}
	s.mu.Unlock()
	if err := releaseOn(cmp.Or(s.thread, c.home), e.target); err != nil {
		c.noteRelease(e, err)
	}
}

// releaseOn calls a release on t, or here if t is nil or has stopped.
func releaseOn(t *wait.Thread, target io.Closer) error {
	if t == nil {
		return target.Close()
	}
	var result error
	ran, late := t.Do(wait.Exits{}, func() error { result = target.Close(); return nil })
	switch rest := wait.Rest(result); {
	case !ran:
		return target.Close()
	case rest != nil && late != nil:
		return wait.OffThread(func() error { return multierr.Append(rest(), late) })
	}
	return multierr.Append(result, late)
}

// noteRelease takes note of what the release of e has returned.
func (c *closer) noteRelease(e *entry, err error) {
	c.rest = wait.Rest(err)
	if c.rest == nil && err != nil {
		c.outcome().add(callError("close", e.path(), err))
	}
}

// finishRelease runs the part of e's release that must stay off a thread.
func (c *closer) finishRelease(e *entry) {
	if !c.leaveThread() {
		rest := c.rest
		c.rest = nil
		if c.traced() {
			defer c.warnIfStuck()() // The rest of a lease's release waits for its users.
		}
		c.noteRelease(e, rest())
	}
}

// end makes s forget e, the top entry, which has nothing more to release. It unlocks s.
func (c *closer) end(s *scope, e *entry) {
	x := e.more
	if running := e.interrupter().retire(); running != nil {
		s.mu.Unlock()
		c.await(running)
		return
	}
	if s.budget != nil && e.kind != kindScope {
		s.refund(x)
	}
	if e != &s.self {
		s.unlink(e)
	}
	if e.origin != nil {
		e.origin.Unregister()
		e.origin = nil
	}
	var needs []*edge
	if x != nil {
		needs, c.postponed = x.needs, append(c.postponed, x.postponed...)
		e.announceChange()
		for x.dependents != nil { // They are left only after a Detach.
			x.dependents.cut()
		}
		e.more = nil
	}
	e.claimedBy = 0
	e.gen++
	if e.kind == kindScope {
		e.asScope().ended.Store(true)
	}
	if e.kind == kindPlain {
		e.target = nil
		s.keepSpare(e)
	}
	c.stack.pop()

	// A resource that needs nothing was claimed for the sake of its scope, if anything is
	// beneath it. The scope's next step wants this same lock, so it is taken at once.
	if e.kind != kindScope && len(needs) == 0 && c.stack.top() == &s.self {
		c.stepScope(s, s)
		return
	}
	s.mu.Unlock()
	for _, d := range needs {
		d.untie()
	}
}

// discard ends e, which the caller has claimed or which is open, without a release.
// It unlocks s, which guards e. An error comes from closes that were postponed behind e.
func discard(s *scope, e *entry) error {
	c := closer{self: wait.Self()}
	e.state, e.claimedBy = stateReleasing, c.self
	if e.more != nil {
		e.more.leaveInterruptToOtherOwners()
	}
	s.mu.Unlock()
	c.stack.push(e)
	return c.run(nil)
}
