package lifecycle

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
)

// While tracing, an error about a close names the lines of those who had a part in it.

// closedBy is ErrClosed with the stack of the Close.
type closedBy origin.Stack

func (c closedBy) Error() string {
	return fmt.Sprintf("%v, by %s", ErrClosed, origin.Stack(c).Callers())
}
func (closedBy) Unwrap() error { return ErrClosed }

func closedError(by origin.Stack) error {
	if by == 0 {
		return ErrClosed
	}
	return closedBy(by)
}

// closedError says why h is not open, or has been interrupted. Its entry must not be locked.
func (h Handle) closedError() error {
	e := h.entry()
	switch {
	case e == nil:
		return ErrClosed
	case h.isBorrowed():
		return errBorrowed
	case e.kind == kindScope:
		return e.asScope().closedError()
	case e.kind == kindPlain: // Its memory may be another's by now.
		return ErrClosed
	}
	s := e.lock()
	defer s.mu.Unlock()
	return closedError(e.gate().closedBy)
}

func (s *scope) closedError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return closedError(s.closedBy)
}

// noteDeadline makes a Shutdown the closer of h, which it may interrupt long before its turn.
func (h Handle) noteDeadline(by origin.Stack) {
	var s *scope
	h.ifLive(func(e *entry) {
		e.noteCloser(by)
		if e.kind == kindScope {
			s = e.asScope()
		}
	})
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closedBy = cmp.Or(s.closedBy, by)
	}
}

// noteCloser records who has begun to end a Ref, which is locked. The first stays.
func (e *entry) noteCloser(by origin.Stack) {
	if by != 0 && e.kind == kindRef && e.gate().closedBy == 0 {
		e.gate().closedBy = by
	}
}

// refusesOwnUse reports whether the close of h would wait for a Use that it is inside. If so it
// has changed nothing, and ends in a panic.
func (c *closer) refusesOwnUse(h Handle) bool {
	u, inside := useAround(c.self, h)
	if !inside {
		return false
	}
	if _, postponed := c.findBlocker(h); postponed {
		return false // It may come to pass after the Use has returned.
	}
	err := errs.Op("close", h.path(), fmt.Errorf(
		"that would wait for ever for the Use of %s that it is inside; close it after Use has returned\n\tUse:   %s\n\tClose: %s",
		u.holds().path(), u.stack.Callers(), c.by.Callers()))
	c.outcome().merge(err, err)
	return true
}

// stuckAfter is how long a Close waits for a user before it says so.
const stuckAfter = 3 * time.Second

// warnIfStuck says on stderr, once in a Close, who is in its way, unless stop is called soon.
func (c *closer) warnIfStuck() (stop func() bool) {
	out, root, by := c.outcome(), c.root(), c.by
	if out.hasDeadline || goroutine.CurrentBubble() != 0 { // In a bubble the seconds would be fake.
		return func() bool { return false }
	}
	return time.AfterFunc(stuckAfter, func() {
		hasUsers := func(v visit) bool { return v.state == stateClosing || describeUsers(v.Handle) != "" }
		if slices.ContainsFunc(root.stuck(), hasUsers) && !out.warned.Swap(true) {
			fmt.Fprintln(os.Stderr, "lifecycle:", plain.Text(fmt.Sprintf("the Close of %s by %s has waited for %v, and goes on waiting: %s",
				root.path(), by.Callers(), stuckAfter, root.describeStuck())))
		}
	}).Stop
}

// stuck returns the resources that the close of h is waiting for.
func (h Handle) stuck() (list []visit) {
	w := walk{todo: []Handle{h}, follow: (*entry).mayBlock}
	for v := range w.visits {
		if v.claimedBy != 0 && v.entry().kind != kindScope && !v.hasDependents {
			list = append(list, v)
		}
	}
	return list
}

// waitsForUser reports whether the close of h is waiting for a Use or a loan.
func (h Handle) waitsForUser() bool {
	return slices.ContainsFunc(h.stuck(), func(v visit) bool { return v.state == stateClosing })
}

// mostNamed is how many resources, and how many users of each, a message names.
const mostNamed = 3

// describeStuck names the resources that the close of h is waiting for.
func (h Handle) describeStuck() string {
	stuck := h.stuck()
	if len(stuck) == 0 {
		return "releases are still running"
	}
	doing := map[state]string{stateOpening: " is being opened", stateClosing: " is in use", stateReleasing: " is in its release"}
	var clauses []string
	for _, v := range stuck[:min(len(stuck), mostNamed)] {
		clauses = append(clauses, v.path()+doing[v.state]+describeUsers(v.Handle))
	}
	if len(stuck) > mostNamed {
		clauses = append(clauses, fmt.Sprintf("and %d more", len(stuck)-mostNamed))
	}
	return strings.Join(clauses, ", ")
}

func describeUsers(h Handle) string {
	var users []string
	for _, stack := range loans.stacksHolding(h) {
		users = append(users, " through a loan to "+stack.Callers())
	}
	for _, stack := range uses.stacksHolding(h) {
		users = append(users, " by "+stack.Callers())
	}
	return strings.Join(users[:min(len(users), mostNamed)], ", and")
}
