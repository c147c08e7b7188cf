package pool

import (
	"context"
	"errors"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

var errNoBorrower = errors.New("no scope was given as the borrower; make one with lifecycle.NewScope")

// Get lends a value to borrower, which owns the lease. It takes an idle value,
// or makes one on the caller's goroutine if there is room, or waits: first come,
// first served. It gives up when ctx ends, or when the pool or borrower closes.
// On error the caller holds nothing, and no lease has been counted.
//
// A call of Config.New or Config.Check that has begun must return first. New is
// told through its context, and Check through Config.Interrupt. A value that is
// still being released when Get gives up is left to the pool, whose Close waits
// for it; if ctx has ended, it is interrupted as by [lifecycle.Scope.Shutdown].
func (p *Pool[T]) Get(ctx context.Context, borrower *lifecycle.Scope) (Lease[T], error) {
	switch {
	case p.unmade():
		return Lease[T]{}, errs.Unmade("get", "pool", "pool.New")
	case ctx == nil:
		return Lease[T]{}, p.fail("get from", errs.ErrNilContext)
	case borrower.Handle() == lifecycle.Handle{}:
		return Lease[T]{}, p.fail("get from", errNoBorrower)
	case p.thread != nil && borrower.Context().Err() != nil:
		// The borrower's own refusal would wait for its thread, which is probably the pool's.
		return Lease[T]{}, p.fail("get from", unexported.ClosedError(borrower))
	}
	for retry := false; ; retry = true {
		it, err := p.claim(ctx, borrower, retry)
		if err != nil {
			return Lease[T]{}, p.fail("get from", err)
		}
		if it == nil {
			it, err = p.build(p.exits(ctx, borrower))
			if err != nil {
				return Lease[T]{}, err
			}
			return it.lend(borrower)
		}
		if p.config.Check != nil && !it.unfit.Load() {
			if err := it.runCheck(ctx, borrower); err != nil {
				it.giveBack()
				return Lease[T]{}, p.fail("get from", err)
			}
		}
		if !it.unfit.Load() {
			return it.lend(borrower)
		}
		if err := it.discardForGet(p.exits(ctx, borrower)); err != nil {
			return Lease[T]{}, p.fail("get from", err)
		}
	}
}

// exits returns the ways out of every wait in Get.
func (p *Pool[T]) exits(ctx context.Context, borrower *lifecycle.Scope) wait.Exits {
	return wait.Exits{Context: ctx, Owners: [2]wait.Owner{p.home, borrower}}
}

// runCheck calls Config.Check, and marks the value unfit if it fails or is cut
// short. An error means that Get gave up before Check began.
func (it *item[T]) runCheck(ctx context.Context, borrower *lifecycle.Scope) error {
	p, returned := it.pool, false
	defer func() {
		if !returned {
			it.discardUnasked() // Check has called Goexit.
		}
	}()
	err := p.runForGet(p.exits(ctx, borrower), func(ctx context.Context) error {
		// The pool is not watched, because its Close wakes users without killing anything.
		closing := borrower.Context()
		if closing.Err() != nil {
			return unexported.ClosedError(borrower)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		it.mu.Lock()
		escalate := it.escalator(it.epoch)
		it.mu.Unlock()
		defer context.AfterFunc(closing, escalate)()
		if ctx.Done() != nil {
			defer context.AfterFunc(ctx, escalate)()
		}

		if it.runHook("Check", p.config.Check) != nil {
			it.unfit.Store(true)
		}
		it.mu.Lock()
		it.epoch++ // An escalation that is still on its way now does nothing.
		it.mu.Unlock()
		return nil
	})
	returned = true
	return err
}
