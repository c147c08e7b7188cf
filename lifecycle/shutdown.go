package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/goroutine"
)

// escalationTime is how long Shutdown waits for interrupts to take effect.
const escalationTime = time.Second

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
	if ctx == nil {
		return multierr.Append(opError("shut down", s.Path(), errors.New("the context is nil; pass context.Background()")), s.Close())
	}
	if s.missing() {
		return nil
	}
	out := new(outcome)
	if ctx.Err() != nil {
		s.interruptAll(out)
	}
	// The deadline is watched elsewhere, since a caller that is the scope's
	// thread may be inside the very release that is stuck.
	returned, hopeless := make(chan struct{}), make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() { s.escalate(out, returned, hopeless) })()

	done, started, boss := make(chan struct{}), make(chan *job, 1), goroutine.Current()
	go func() {
		job := actFor(boss)
		started <- job
		defer close(done)
		defer out.markComplete()
		defer job.end()
		c := closer{self: job.worker, out: out, then: []Handle{s.Handle()}}
		c.persist()
	}()
	job := <-started

	var busy error
	if !awaitBefore(done, hopeless) {
		job.desert()
		s.bequeath(out)
		if parent := s.self.parent(); parent != nil {
			parent.bequeath(out)
		}
		busy = opError("shut down", s.Path(),
			fmt.Errorf("%w after %w: %s; Close waits for the end", ErrBusy, ctx.Err(), s.describeStuck()))
	}
	recovered, err := out.take()
	if recovered != nil {
		panic(recovered)
	}
	return multierr.Append(err, busy)
}

// escalate interrupts what remains until Shutdown has returned, or it is time to
// give up. It looks more than once, because a child whose turn has not come
// still takes new entries.
func (s *Scope) escalate(out *outcome, returned <-chan struct{}, hopeless chan<- struct{}) {
	const sweeps = 10
	for range sweeps {
		s.interruptAll(out)
		select {
		case <-returned:
			return
		case <-time.After(escalationTime / sweeps):
		}
	}
	close(hopeless)
}

// awaitBefore is await with a deadline. It reports whether done was closed.
func awaitBefore(done, deadline <-chan struct{}) bool {
	var incoming chan *call
	t := currentThread()
	if t != nil {
		incoming = t.calls
	}
	for {
		select {
		case <-done:
			return true
		case <-deadline:
			select {
			case <-done:
				return true
			default:
				return false
			}
		case c := <-incoming:
			t.run(c)
		}
	}
}

// interruptAll interrupts what must close before s has. Each function gets a
// goroutine, so that one which blocks delays neither the others nor Shutdown.
func (s *Scope) interruptAll(out *outcome) {
	var targets []visit
	owners := map[*shared]int64{}
	w := walk{todo: []Handle{s.Handle()}, follow: func(e *entry) bool { return e.more != nil || e.kind == kindScope }}
	for v := range w.all {
		if v.interrupt != nil {
			targets = append(targets, v)
			owners[v.shared]++
		}
	}
	for _, v := range targets {
		if v.shared != nil && v.shared.owners.Load() > owners[v.shared] {
			continue // it lives on with an owner that is not shutting down
		}
		if !v.interrupt.due.Swap(true) {
			path := v.path()
			go v.interrupt.fireAlone(func(recovered any) { out.unwound(path, recovered) })
		}
	}
}

// describeStuck names the entries that the close of s is waiting for.
func (s *Scope) describeStuck() string {
	const most = 3
	var stuck []string
	w := walk{todo: []Handle{s.Handle()}, follow: (*entry).mayBlock}
	for v := range w.all {
		if v.driver == 0 || v.e.kind == kindScope {
			continue
		}
		guard := v.e.lock()
		if e := v.e; v.live() && !e.hasDependents() {
			switch e.state {
			case stateOpening:
				stuck = append(stuck, e.path()+" is being opened")
			case stateClosing:
				stuck = append(stuck, e.path()+" is in use")
			default:
				stuck = append(stuck, e.path()+" is in its release")
			}
		}
		guard.mu.Unlock()
	}
	if len(stuck) == 0 {
		return "releases are still running"
	}
	if len(stuck) > most {
		stuck = append(stuck[:most], fmt.Sprintf("and %d more", len(stuck)-most))
	}
	return strings.Join(stuck, ", ")
}
