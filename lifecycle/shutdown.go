package lifecycle

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// escalationTime is how long Shutdown waits for interrupts to take effect.
const escalationTime = time.Second

// pacedTime is how long a Shutdown that crosses the edge of a testing/synctest bubble keeps
// the fake clock from running ahead to its deadline. It has a limit because what is in the
// way may be a long sleep on that clock.
const pacedTime = 10 * time.Second

// Shutdown is [Scope.Close] with a deadline that escalates and never skips.
// When ctx ends, every remaining entry is interrupted (see [Interrupt]), which
// kills processes. If closing is still stuck a second later, on a user or in a
// release, Shutdown returns an error that names the entry and matches both
// [ErrBusy] and ctx's error.
//
// That entry and the older ones stay owned, and closing carries on in order as
// soon as it can. A later Close, of s or of its parent, waits for the end and
// returns the errors not yet reported.
//
// The releases run on another goroutine. One that depends on the caller's
// thread belongs in an [OnThread] scope.
func (s *Scope) Shutdown(ctx context.Context) error {
	in := s.inner()
	if ctx == nil {
		return multierr.Append(errs.Op("shut down", in.Path(), errs.ErrNilContext), in.Close())
	}
	if in.missing() {
		return nil
	}
	out, by := &outcome{hasDeadline: true}, wait.Caller()
	if ctx.Err() != nil {
		in.interruptAll(out, by)
	}
	// The deadline is watched elsewhere, since a caller that is the scope's
	// thread may be inside the very release that is stuck.
	var closed, over wait.Event
	crossing := in.self.madeOutside && goroutine.CurrentBubble() != 0
	var where wait.Origin
	if crossing {
		defer wait.Pace(pacedTime)()
		// A close that Shutdown gives up on must be able to outlast the bubble.
		if in.Handle().allMadeOutside() {
			where = wait.Outside
		}
	}
	defer context.AfterFunc(ctx, func() {
		if crossing {
			defer wait.Pace(escalationTime)()
		}
		in.escalate(out, by, &over)
	})()

	var job *wait.Job
	started, boss := wait.Event{Remote: true}, wait.Self()
	where.Go(func() {
		job = wait.ActFor(boss)
		started.Set()
		defer over.Set()
		defer closed.Set()
		defer out.complete.Store(true)
		defer job.End()
		c := closer{self: job.Worker, by: by, out: out, next: in.Handle()}
		c.persist()
	})
	over.Wait() // escalate provides the exit

	var busy error
	if !closed.IsSet() {
		started.Wait()
		job.End()
		in.leaveUnreported(out)
		if parent := in.self.parent(); parent != nil {
			parent.leaveUnreported(out)
		}
		busy = errs.Op("shut down", in.Path(),
			fmt.Errorf("%w after %w: %s; Close waits for the end", ErrBusy, ctx.Err(), in.Handle().describeStuck()))
	}
	return multierr.Append(out.report(nil), busy)
}

// escalate interrupts what remains until the close is over, or it is time to say that
// it is. It looks more than once, because a child whose turn has not come still takes
// new entries.
func (s *scope) escalate(out *outcome, by origin.Stack, over *wait.Event) {
	const sweeps = 10
	defer over.Set()
	for range sweeps {
		s.interruptAll(out, by)
		if wait.For(over, wait.Exits{Timeout: escalationTime / sweeps}) == nil {
			return
		}
	}
}

// interruptAll interrupts what must close before s has. Each function gets a
// goroutine, so that one which blocks delays neither the others nor Shutdown.
func (s *scope) interruptAll(out *outcome, by origin.Stack) {
	var targets []visit
	owners := map[*shared]int64{}
	w := walk{todo: []Handle{s.Handle()}, follow: func(e *entry) bool { return e.more != nil || e.kind == kindScope }}
	for v := range w.visits {
		if by != 0 {
			v.noteDeadline(by)
		}
		if v.onDeadline != nil {
			v.onDeadline()
		}
		if v.interrupt != nil {
			targets = append(targets, v)
			owners[v.shared]++
		}
	}
	for _, v := range targets {
		if v.shared != nil && v.shared.owners.Load() > owners[v.shared] {
			continue // It lives on with an owner that is not shutting down.
		}
		if !v.interrupt.due.Swap(true) {
			go v.interrupt.fire(func(recovered any) { out.unwound(v.path(), recovered) })
		}
	}
}
