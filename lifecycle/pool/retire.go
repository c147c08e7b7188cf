package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenure/tenure/lifecycle"
)

// maxKeptErrors bounds the errors that wait for the pool's Close.
const maxKeptErrors = 8

// putBack offers a value to the next borrower, and reports false if there is no
// room for it.
func (p *Pool[T]) putBack(it *item[T]) bool {
	p.mu.Lock()
	room := p.config.MaxIdle == 0 || len(p.idle) < p.config.MaxIdle
	if room {
		p.shelve(it)
		p.dispatch()
	}
	p.mu.Unlock()
	return room
}

// shelve makes a value idle. p is locked.
func (p *Pool[T]) shelve(it *item[T]) {
	if p.closed.Load() {
		return
	}
	p.idle = append(p.idle, it)
	if limit := p.config.MaxIdleTime; limit > 0 {
		it.idleSince = time.Now()
		if p.expiry == nil {
			p.expiry = time.AfterFunc(limit, p.expire)
		}
	}
}

// expire discards the values that have been idle too long.
func (p *Pool[T]) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expiry = nil
	for len(p.idle) > 0 {
		oldest := p.idle[0]
		if left := p.config.MaxIdleTime - time.Since(oldest.idleSince); left > 0 {
			p.expiry = time.AfterFunc(left, p.expire)
			return
		}
		p.idle = slices.Delete(p.idle, 0, 1)
		go oldest.discardUnasked()
	}
}

// passesCheck discards a value that is not fit to lend.
func (it *item[T]) passesCheck(ctx context.Context) (ok bool) {
	defer func() { // even after a Goexit in Check
		if !ok {
			it.discardUnasked()
		}
	}()
	if check := it.pool.config.Check; check != nil {
		defer context.AfterFunc(ctx, it.beginChore())()
		return it.call("Check", check) == nil && it.endChore()
	}
	loan, err := it.ref.Borrow() // a dependency may have closed it
	loan.Return()
	return err == nil
}

// discard closes the value. Its place is free only once it is gone, so that
// there are never more than Max.
func (it *item[T]) discard() error {
	p := it.pool
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.items, it)
		p.stats.Discarded++
		p.dispatch()
	}()
	return it.scope.Close()
}

// discardUnasked is discard with nobody to return an error to, which is kept for
// the pool's Close. Acquire holds that off until then; a pool that is closing
// already will close the value itself.
func (it *item[T]) discardUnasked() {
	p := it.pool
	hold, err := lifecycle.Acquire(p.home, "discarding", func() (struct{}, error) {
		p.keepError(it.discard)
		return struct{}{}, nil
	}, func(struct{}) error { return nil })
	_ = hold.Close() // holds nothing
	if errors.Is(err, lifecycle.ErrLimit) {
		p.keepError(it.discard)
	}
}

func (p *Pool[T]) keepError(closeValue func() error) {
	err := safely("discarded value", closeValue)
	if err == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.errs) < maxKeptErrors {
		p.errs = append(p.errs, err)
	} else {
		p.dropped++
	}
}
