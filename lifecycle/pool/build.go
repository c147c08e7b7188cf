package pool

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// build makes a value in a slot that has been reserved.
func (p *Pool[T]) build(exits wait.Exits) (*item[T], error) {
	it, returned := &item[T]{pool: p}, false
	defer func() {
		if !returned {
			p.finishBuild(it) // New has called Goexit.
			it.discardUnasked()
		}
	}()
	err := p.runForGet(exits, func(ctx context.Context) error { return it.open(ctx, exits.Owners) })
	returned = true
	if it.scope == nil {
		p.finishBuild(nil)
		return nil, p.fail("get from", cmp.Or(exits.Err(), err)) // An owner's closing cancels New's context too.
	}
	p.finishBuild(it)

	poolClosing := p.home.Context().Err() != nil
	if err == nil && !poolClosing {
		return it, nil
	}
	if exit := exits.Err(); errors.Is(exit, lifecycle.ErrClosed) && !errors.Is(err, lifecycle.ErrClosed) {
		err = multierr.Append(p.fail("get from", exit), err)
	}
	if poolClosing {
		return nil, err // The pool closes the value's scope with all the others.
	}
	return nil, multierr.Append(err, it.rollBack(exits, err))
}

// open makes the item's scope and calls Config.New, unless ctx has ended or one of
// owners has closed. New's context ends when any of that happens.
func (it *item[T]) open(ctx context.Context, owners [2]wait.Owner) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, owner := range owners {
		closing := owner.Context()
		if closing.Err() != nil {
			return unexported.ClosedError(owner)
		}
		defer context.AfterFunc(closing, cancel)()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}

	p := it.pool
	construct := func() error {
		it.newCalled = true
		value, err := p.config.New(ctx, it.scope)
		it.mu.Lock()
		defer it.mu.Unlock()
		it.value, it.built = value, err == nil
		return err
	}
	// A dependency may close the scope, and then the value must not be lent again.
	release := func(*item[T]) error {
		it.unfit.Store(true)
		return nil
	}
	it.scope = p.values.Child("value")
	// Acquire keeps the scope from closing under New.
	it.ref, err = lifecycle.Acquire(it.scope, p.config.Name,
		func() (*item[T], error) { return it, call("New", construct) }, release, lifecycle.Interrupt(it.interrupt))
	return err
}

// finishBuild gives up a reserved slot. it, if not nil, takes the slot over even if
// New has failed, so that what New has left counts towards Max until it is gone.
func (p *Pool[T]) finishBuild(it *item[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Starting--
	if it != nil {
		if it.built {
			p.stats.Created++
		} else if it.newCalled {
			p.stats.Failed++
		}
		if !p.closed.Load() {
			p.items[it] = struct{}{}
		}
	}
	p.dispatch()
}
