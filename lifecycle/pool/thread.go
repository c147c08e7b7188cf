package pool

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// runForGet runs fn on the pool's thread, or on the caller's goroutine if there is
// none. fn's context ends with that of exits. If an exit is taken before the thread is
// free, fn is not called and the error says why.
//
// Get may be in a testing/synctest bubble while the thread is outside, and the thread
// must not touch the bubble's channels. So fn gets a context whose channel is yet to
// be made, and must itself ask scopes for theirs.
func (p *Pool[T]) runForGet(exits wait.Exits, fn func(context.Context) error) error {
	if p.thread == nil {
		return fn(exits.Context)
	}
	ctx, cancel := context.WithCancel(exits.Context)
	defer cancel()
	_, err := p.thread.Do(exits, func() error { return fn(ctx) })
	return err
}

// errRecalled refuses a Reset or Check that comes too late to be woken by Close.
var errRecalled = fmt.Errorf("the pool is %w", lifecycle.ErrClosed)

// mayHoldThread reports whether a user on the calling goroutine could keep the release
// of its lease, or of the pool, from beginning on its thread or from ending.
func (p *Pool[T]) mayHoldThread() bool { return p.thread != nil || wait.CurrentThread() != nil }

// useNearThread runs a user for which mayHoldThread is true. lease is zero for Reset
// and Check.
//
// It is ordinarily a release that wakes users and waits for them, but here that is
// too late. So while the user runs, it has entries of its own, on no thread, that
// depend on the lease and the pool, and so close first:
//
//   - One wakes it, since it may be blocking the thread on which the release begins.
//     The pool closes all of these before it waits for anything.
//   - One is a Ref that it is using, if it is itself a call on a thread. A Close that
//     the thread runs on top of it then knows to give way.
func (it *item[T]) useNearThread(lease lifecycle.Handle, user func() error) error {
	p, onThread := it.pool, wait.CurrentThread() != nil
	if !onThread && p.wakeups == nil {
		return user()
	}
	isHook := lease == lifecycle.Handle{}
	return lifecycle.Run(p.home.Path(), func(s *lifecycle.Scope) error {
		closeBefore := func(pool lifecycle.Handle, release func(*item[T]) error) (*lifecycle.Ref[*item[T]], error) {
			needs := []lifecycle.Handle{pool, lease}
			if isHook {
				needs = needs[:1]
			} else if p.closed.Load() {
				needs = needs[1:] // The pool is about to close the lease.
			}
			return lifecycle.Acquire(s, "user", func() (*item[T], error) { return it, nil }, release,
				lifecycle.DependsOn(needs...), lifecycle.Interrupt(it.interruptIfOpen))
		}
		var late error
		if onThread {
			var inUse *lifecycle.Ref[*item[T]]
			inUse, late = closeBefore(p.leases, func(*item[T]) error { return nil })
			loan, _ := inUse.Borrow() // A refusal leaves a zero Loan.
			defer loan.Return()
		}
		if p.wakeups != nil && late == nil {
			var waker *lifecycle.Ref[*item[T]]
			waker, late = closeBefore(p.wakeups.Handle(), (*item[T]).wakeUsers)
			defer func() { _ = waker.Handle().Detach() }() // It fails only if there is nothing to forget.
		}
		switch {
		case late != nil && isHook:
			return errRecalled
		case late != nil && p.recalling() && !p.closed.Load():
			return p.fail("use lease of", lifecycle.ErrClosed)
		}
		// A lease that has begun to close takes no dependents, but those it has may use it.
		return user()
	})
}

// recalling reports whether the pool's Close has begun to wake users.
func (p *Pool[T]) recalling() bool {
	return p.closed.Load() || p.wakeups != nil && p.wakeups.Context().Err() != nil
}
