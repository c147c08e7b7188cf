package lifecycle

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/wait"
)

// A Close must not wait for itself. It would if its entry needs, however
// indirectly, an entry that the calling task is in the middle of. This file finds
// such an entry, the blocker, and leaves the job to whoever has claimed it.
//
// Two things carry a need from one task to another. A task may work for a blocked
// other, which package wait knows. Or it may wait for an entry, which is written
// down here, off the fast path.
var claimWaits = struct {
	sync.Mutex
	byTask map[wait.Task]map[*claimWait]bool // lists a wait under every task that it holds up
}{byTask: map[wait.Task]map[*claimWait]bool{}}

// A claimWait says that a task is waiting for the claim on an entry to end.
type claimWait struct {
	task wait.Task
	on   Handle
}

// publish lists w until the returned function is called.
func (w *claimWait) publish() (withdraw func()) {
	heldUp := slices.Collect(w.task.HeldUpBy)
	claimWaits.Lock()
	defer claimWaits.Unlock()
	for _, task := range heldUp {
		if claimWaits.byTask[task] == nil {
			claimWaits.byTask[task] = map[*claimWait]bool{}
		}
		claimWaits.byTask[task][w] = true
	}
	return func() {
		claimWaits.Lock()
		defer claimWaits.Unlock()
		for _, task := range heldUp {
			delete(claimWaits.byTask[task], w)
			if len(claimWaits.byTask[task]) == 0 {
				delete(claimWaits.byTask, task)
			}
		}
	}
}

// awaitedBy appends to list the entries that task cannot go on without.
func awaitedBy(list []Handle, task wait.Task) []Handle {
	claimWaits.Lock()
	defer claimWaits.Unlock()
	for w := range claimWaits.byTask[task] {
		if w.task.HoldsUp(task) { // A Shutdown may have given up on it since.
			list = append(list, w.on)
		}
	}
	return list
}

// awaitClaimant waits for a change in h, which another has claimed, unless h needs a
// blocker. It unlocks s, which guards h.
func (c *closer) awaitClaimant(s *scope, h Handle) (blocker Handle, stuck bool) {
	changed, claimant := h.entry().nextChange(), h.entry().claimedBy
	s.mu.Unlock()
	if c.leaveThread() {
		return Handle{}, false
	}
	// The wait is published before the search, so that of two tasks that close a
	// cycle at the same moment, at least one sees it.
	defer (&claimWait{c.self, h}).publish()()
	// Another closer of our group would meet any blocker itself, and then let go.
	if c.group == nil || !c.group.includes(claimant) {
		blocker, stuck = c.findBlocker(h)
	}
	if !stuck {
		c.await(changed)
	}
	return blocker, stuck
}

// lockIfIndependent locks h and returns its guard, if it is plain to see that h is
// open and that its close needs no entry that anybody has claimed.
func (h Handle) lockIfIndependent() *scope {
	e := h.entry()
	guard := e.lock()
	independent := h.open() && !e.hasDependents()
	if independent && e.kind == kindScope {
		s := e.asScope()
		if s == guard {
			independent = !s.anyMayBlock()
		} else {
			guard.mu.Unlock()
			s.mu.Lock()
			independent = !s.anyMayBlock()
			s.mu.Unlock()
			guard = e.lock()
			independent = independent && h.open() && !e.hasDependents()
		}
	}
	if !independent {
		guard.mu.Unlock()
		return nil
	}
	return guard
}

// mayBlock reports whether e, which is locked, is or may lead to a blocker.
func (e *entry) mayBlock() bool {
	return e.claimedBy != 0 || e.kind == kindScope || e.hasDependents()
}

// anyMayBlock reports whether any entry of s, which is locked, may block.
func (s *scope) anyMayBlock() bool {
	e := s.newest
	for e != nil && !e.mayBlock() {
		e = e.older
	}
	return e != nil
}

// findBlocker looks for an entry that h needs, and that cannot end before this
// call of Close returns.
func (c *closer) findBlocker(h Handle) (blocker Handle, found bool) {
	w := walk{todo: []Handle{h}, follow: (*entry).mayBlock}
	for v := range w.visits {
		// The last blocker is likely to be the next, when each of many releases
		// closes the same scope, so it is tried before that scope is searched.
		for _, v := range [...]visit{v, v.blocker.visit()} {
			if v.claimedBy != 0 && c.self.HoldsUp(v.claimedBy) && !c.holds(v.entry()) {
				return v.Handle, true
			}
		}
		switch {
		case v.claimedBy == 0:
		case !c.self.HoldsUp(v.claimedBy):
			w.todo = awaitedBy(w.todo, v.claimedBy)
		default:
			// This very call holds the entry, and so only another's wait can have led to it. That one
			// began before a move or a dependency closed the cycle. It has a blocker, and must look again.
			v.ifLive((*entry).announceChange)
		}
	}
	return Handle{}, false
}

// holds reports whether this very call of Close has claimed e.
func (c *closer) holds(e *entry) bool {
	for g := c.group; g != nil; g = g.outer {
		if g.claimed.contains(e) {
			return true
		}
	}
	return c.stack.contains(e)
}

// postpone leaves the closing of h to the claimant of blocker. If that claim
// has ended meanwhile, c is to begin on h again.
func (c *closer) postpone(h, blocker Handle) {
	c.outcome().notePostponed(h)
	unclaimed := false
	h.ifLive(func(e *entry) {
		unclaimed, e.extras().blocker = e.claimedBy == 0, blocker
		if unclaimed {
			e.state = stateClosing
		}
	})
	if !unclaimed {
		return // Its claimant will finish it.
	}
	if h.entry().kind == kindScope {
		h.entry().asScope().seal(c.cause, c.by)
	}
	c.next = h
	blocker.ifLive(func(e *entry) {
		if e.claimedBy != 0 {
			c.next, e.extras().postponed = Handle{}, append(e.extras().postponed, h)
		}
	})
}

// abandon gives up every claim, because going on means waiting for blocker. The
// entries stay closing and in order. It takes two releases that each close what the
// other is in.
func (c *closer) abandon(blocker Handle) {
	var bottom Handle
	for e := c.stack.top(); e != nil; e = c.stack.top() {
		s := e.lock()
		bottom, e.claimedBy = e.handle(), 0
		if x := e.more; x != nil {
			c.postponed, x.postponed = append(c.postponed, x.postponed...), nil
		}
		e.announceChange()
		s.mu.Unlock()
		c.stack.pop()
	}
	if c.group != nil {
		c.group.noteBlocker(blocker)
	} else {
		c.postpone(bottom, blocker)
	}
}
