package lifecycle

import (
	"fmt"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
)

// A closer never waits on a scope's thread with entries claimed. The thread runs
// other calls on top of a wait, and one that closed the same entries could then wait
// for neither. So the work moves to another goroutine, which sends the releases
// back, and any number of calls on the thread can wait for it.

// A departure is the work of a closer that has left a thread.
type departure struct {
	root Handle // is what the Close was called on
	job  *wait.Job
	done wait.Event
}

// await waits for ev, or else moves the work off the caller's thread. Either way
// the step that called it is taken again.
func (c *closer) await(ev *wait.Event) {
	if ev.IsSet() || c.leaveThread() {
		return
	}
	if c.traced() {
		defer c.warnIfStuck()()
	}
	ev.Wait() // By rules 3 and 6, a Close has no exit.
}

// leaveThread moves all of c's work to a new goroutine, if the caller is a scope's
// thread, and reports whether it did.
func (c *closer) leaveThread() bool {
	t := wait.CurrentThread()
	if t == nil {
		return false
	}
	d := &departure{root: c.root()}
	c.outcome()
	moved := *c
	moved.home = t
	*c = closer{self: c.self, out: c.out, away: d}

	// The thread must take no call until the claims have moved too.
	claimed := make(chan struct{})
	go func() {
		d.job = wait.ActFor(moved.self)
		defer d.done.Set()
		defer d.job.End()
		moved.self = d.job.Worker
		for i := range moved.stack.depth {
			e := moved.stack.at(i)
			s := e.lock()
			e.claimedBy = moved.self
			s.mu.Unlock()
		}
		close(claimed)
		moved.persist()
	}()
	<-claimed
	return true
}

// awaitReturn serves the thread until the work that has left it is done.
//
// That work may be waiting for a user which is an earlier call on this very thread,
// and so cannot go on. Nothing says who the users are. So if such a call is ready to
// go on, and a user is still in the way after a second, this Close gives way.
func (c *closer) awaitReturn() {
	d, t, out := c.away, wait.CurrentThread(), c.out
	done := t.ForUnlessBurying(&d.done, d.root.waitsForUser)
	c.away = nil
	if done {
		return
	}
	d.job.End()
	t.Later(func() error {
		d.done.Wait()
		return out.report(nil)
	})
	c.out = new(outcome)
	c.out.add(errs.Op("close", d.root.path(), fmt.Errorf(
		"%w: %s, perhaps by an earlier call on this thread, which cannot go on until this one returns; "+
			"it will be closed before DoOnThread returns, but call Close directly, which reaches the thread by itself",
		ErrBusy, d.root.describeStuck())))
}
