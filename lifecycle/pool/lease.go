package pool

import (
	"errors"
	"fmt"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A Lease is the loan of one value. It is a small value whose copies are safe:
// once the lease has ended, none of them reaches the value again. The zero Lease
// has ended.
type Lease[T any] struct {
	item   *item[T]
	epoch  uint64
	handle lifecycle.Handle
}

// current reports whether the lease, which is not zero, has yet to end.
func (l Lease[T]) current() bool { return l.epoch >= l.item.endedBelow.Load() }

// Value returns the value, or the zero T once the lease has ended. Nothing
// guards it: if another goroutine may close the pool or the lease, call
// [Lease.Use] instead.
func (l Lease[T]) Value() (v T) {
	if l.item != nil && l.current() {
		v = l.item.value
	}
	return v
}

// Use calls fn with the value, and returns its error. The value is neither reset
// nor released while fn runs, so fn must not close the lease or the pool. Once
// the lease has ended the error is [lifecycle.ErrClosed].
func (l Lease[T]) Use(fn func(T) error) error {
	it := l.item
	if it == nil {
		return fmt.Errorf("use lease: %w", lifecycle.ErrClosed)
	}
	if fn == nil {
		return it.pool.fail("use lease of", errs.ErrNilFunc)
	}
	nearThread := it.pool.mayHoldThread()
	it.mu.Lock()
	if !l.current() {
		err := lifecycle.ErrClosed
		if it.endedBelow.Load() == l.epoch+1 {
			err = it.endedBy
		}
		it.mu.Unlock()
		return it.pool.fail("use lease of", err)
	}
	it.users++
	watch := nearThread && !it.watched
	it.watched = it.watched || watch
	it.mu.Unlock()
	defer it.leave()
	if tracing.Enabled() {
		defer unexported.BeginUse(l.handle)()
	}
	if watch {
		// The release would do this, but it may be unable to begin until fn returns.
		l.handle.SetInterrupt(it.escalator(l.epoch))
	}
	return it.use(l.handle, nearThread, fn)
}

// Close ends the lease ahead of its scope: the value is reset, and goes back. It
// waits for calls of [Lease.Use], and for Config.Reset.
func (l Lease[T]) Close() error { return l.handle.Close() }

// Discard ends the lease, and closes the value instead of returning it. Use it
// for a value that has failed, or whose state is unknown.
func (l Lease[T]) Discard() error {
	if it := l.item; it != nil {
		it.mu.Lock()
		if l.current() {
			it.unfit.Store(true)
		}
		it.mu.Unlock()
	}
	return l.Close()
}

// Handle returns the handle of the lease's entry in the borrower's scope.
func (l Lease[T]) Handle() lifecycle.Handle { return l.handle }

// lend makes the item an entry of borrower. If that fails nobody has seen the value,
// so it goes back as it is.
func (it *item[T]) lend(borrower *lifecycle.Scope) (Lease[T], error) {
	p := it.pool
	handle, err := borrower.Add(p.leaseName, it)

	// recall locks the item after it has set closed, so it cannot miss this lease.
	it.mu.Lock()
	if it.state == unlent && err == nil && !p.closed.Load() {
		it.state, it.lease, it.watched = lent, handle, false
		it.uses++
		lease := Lease[T]{it, it.epoch, handle}
		it.mu.Unlock()
		p.leaseCount.Add(1)
		return lease, nil
	}
	it.mu.Unlock()

	if err == nil {
		// Close would wait for the borrower's thread. This fails only if the release has run.
		_ = handle.Detach()
		err = p.fail("get from", lifecycle.ErrClosed)
	}
	it.giveBack()
	return Lease[T]{}, err
}

// giveBack returns a value that a Get has claimed and has not used.
func (it *item[T]) giveBack() {
	if !it.putBack() && !it.pool.closed.Load() {
		it.discardUnasked()
	}
}

// Close is the release of a lease. It may be on the borrower's thread, so it does
// only what cannot block, and leaves the rest to finishReturn.
func (it *item[T]) Close() error {
	config := &it.pool.config
	it.mu.Lock()
	if it.state != lent {
		if it.state == unlent {
			it.state = refused
		}
		it.mu.Unlock()
		return nil
	}
	it.endLease()
	if it.uses == config.MaxUses {
		it.unfit.Store(true)
	}
	if it.users == 0 && config.Reset == nil && it.putBackLocked() {
		it.mu.Unlock()
		return nil
	}
	lease, epoch := it.lease, it.epoch
	it.mu.Unlock()

	lease.SetInterrupt(it.escalator(epoch)) // The borrower's deadline now reaches the value.
	return wait.OffThread(it.finishReturn)
}

// endLease shuts every copy of the current lease out of the value. The item is locked.
func (it *item[T]) endLease() {
	it.state, it.endedBy = returning, unexported.ClosedHere()
	it.endedBelow.Store(it.epoch + 1)
}

// finishReturn waits for the users, resets the value, and puts it back. If any of
// that fails, even by Goexit, it discards the value.
func (it *item[T]) finishReturn() (err error) {
	putBack := false
	defer func() {
		// A pool that is closing closes all of its values together.
		if !putBack && !it.pool.closed.Load() {
			var closeErr error
			it.discard(&closeErr)
			err = multierr.Append(err, closeErr)
		}
	}()
	err = it.wakeUsers()
	it.awaitUsers()
	if err == nil {
		err = it.reset()
	}
	if err == nil {
		putBack = it.putBack()
	}
	return err
}

// reset calls Config.Reset, unless the value will not be lent again anyway.
func (it *item[T]) reset() error {
	p := it.pool
	if p.config.Reset == nil || it.unfit.Load() || p.closed.Load() {
		return nil
	}
	// An exit would be of no use: it leads to the value's release, which needs the thread too.
	ran, err := p.thread.Do(wait.Exits{}, func() error {
		if it.unfit.Load() {
			return nil // A deadline passed while the thread was busy.
		}
		return it.runHook("Reset", p.config.Reset)
	})
	if !ran || errors.Is(err, errRecalled) || err != nil && p.recalling() {
		it.unfit.Store(true)
		return nil // The pool's own Close has cut it short.
	}
	return err
}
