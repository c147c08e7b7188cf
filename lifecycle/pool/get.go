package pool

import (
	"container/list"
	"context"
	"errors"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/lifecycle"
)

// Get lends a value to borrower, which owns the lease. It takes an idle value,
// or makes one on the caller's goroutine if there is room, or waits: first come,
// first served. It gives up when ctx ends, or when the pool or borrower closes.
// On error the caller holds nothing.
func (p *Pool[T]) Get(ctx context.Context, borrower *lifecycle.Scope) (Lease[T], error) {
	if ctx == nil {
		return Lease[T]{}, p.fail("get from", errors.New("the context is nil; pass context.Background()"))
	}
	for retry := false; ; retry = true {
		it, err := p.claim(ctx, borrower, retry)
		if err != nil {
			return Lease[T]{}, p.fail("get from", err)
		}
		if it == nil {
			if it, err = p.build(ctx, borrower); err != nil {
				return Lease[T]{}, err
			}
		} else if !it.passesCheck(ctx) {
			continue
		}
		return it.lend(borrower)
	}
}

// claim returns an idle item, or nil with a place booked for a new one. A caller
// whose item failed its check goes to the front of the queue.
func (p *Pool[T]) claim(ctx context.Context, borrower *lifecycle.Scope, front bool) (*item[T], error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if p.closed.Load() {
		p.mu.Unlock()
		return nil, lifecycle.ErrClosed
	}
	// Whatever was free has been dispatched, so this jumps no queue.
	if it, ok := p.grant(); ok {
		p.mu.Unlock()
		return it, nil
	}
	turn := make(chan *item[T], 1)
	place := p.waiters.PushBack(turn)
	if front {
		p.waiters.MoveToFront(place)
	}
	p.mu.Unlock()
	return p.wait(ctx, borrower, place)
}

// grant takes the idle item that was used last, or books a place. p is locked.
func (p *Pool[T]) grant() (it *item[T], ok bool) {
	if last := len(p.idle) - 1; last >= 0 {
		it, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
		return it, true
	}
	starting := p.stats.Starting
	if len(p.items)+starting >= p.config.Max || p.config.MaxStarting > 0 && starting >= p.config.MaxStarting {
		return nil, false
	}
	p.stats.Starting++
	return nil, true
}

// dispatch serves waiters in order while it can. p is locked.
func (p *Pool[T]) dispatch() {
	for p.waiters.Len() > 0 && !p.closed.Load() {
		it, ok := p.grant()
		if !ok {
			return
		}
		p.waiters.Remove(p.waiters.Front()).(chan *item[T]) <- it
	}
}

func (p *Pool[T]) wait(ctx context.Context, borrower *lifecycle.Scope, place *list.Element) (it *item[T], err error) {
	turn, began := place.Value.(chan *item[T]), time.Now()
	select {
	case it = <-turn:
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.home.Context().Done():
		err = lifecycle.ErrClosed
	case <-borrower.Context().Done():
		err = lifecycle.ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.WaitTime += time.Since(began)
	if err == nil && p.home.Context().Err() == nil {
		return it, nil
	}
	p.waiters.Remove(place)
	select {
	case it = <-turn: // it came at the same moment, and goes to the next in line
		if it == nil {
			p.stats.Starting--
		} else {
			p.shelve(it)
		}
		p.dispatch()
	default:
	}
	return nil, err
}

// build makes a value in a place that has been booked.
func (p *Pool[T]) build(ctx context.Context, borrower *lifecycle.Scope) (built *item[T], err error) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stats.Starting--
		if built == nil {
			p.stats.Failed++
		} else if p.stats.Created++; p.items != nil {
			p.items[built] = true
		}
		p.dispatch()
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, s := range []*lifecycle.Scope{p.home, borrower} {
		if s.Context().Err() != nil {
			return nil, p.fail("get from", lifecycle.ErrClosed)
		}
		defer context.AfterFunc(s.Context(), cancel)()
	}

	it := &item[T]{pool: p}
	it.quiet.L = &it.mu
	it.scope, err = p.values.Build("value", func(s *lifecycle.Scope) (err error) {
		// Acquire keeps s from closing under New.
		it.ref, err = lifecycle.Acquire(s, p.config.Name, func() (*item[T], error) {
			return it, safely("New", func() error {
				value, err := p.config.New(ctx, s)
				it.mu.Lock()
				defer it.mu.Unlock()
				it.value, it.built = value, err == nil
				return err
			})
		}, func(*item[T]) error { return nil }, lifecycle.Interrupt(it.interrupt))
		return err
	})
	if err == nil && p.home.Context().Err() == nil {
		return it, nil
	}
	if closed := p.home.Context().Err() != nil || borrower.Context().Err() != nil; closed && !errors.Is(err, lifecycle.ErrClosed) {
		err = multierr.Append(p.fail("get from", lifecycle.ErrClosed), err)
	}
	return nil, err
}
