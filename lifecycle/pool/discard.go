package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// rollBackTime is how long a Get that has given up still waits for the release of
// what a failed New has left. It is as long as Shutdown waits after its deadline.
const rollBackTime = time.Second

// discard closes the value as CloseInto does. Its slot is free only once it is
// gone, so that there are never more than Max.
func (it *item[T]) discard(err *error) {
	p := it.pool
	defer func() {
		*err = multierr.Append(*err, it.retire())
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.items, it)
		if it.built {
			p.stats.Discarded++
		}
		p.dispatch()
	}()
	it.scope.CloseInto(err)
}

// discardUnasked discards a value for which nobody waits.
func (it *item[T]) discardUnasked() { go it.dispose(new(disposal)) }

// discardForGet discards an unfit value, and returns nil when it is gone, or the
// error of an exit. Errors from its release are not the borrower's, and are kept
// for the pool's Close.
func (it *item[T]) discardForGet(exits wait.Exits) error {
	d := &disposal{boss: wait.Self()}
	defer it.stopAwaiting(d)
	return it.awaitDisposal(d, exits)
}

// rollBack releases what a failed New has left, and returns the errors of that.
// Often New has failed because Get gave up. So that even this leaves nothing behind,
// it waits a little longer than the exits allow.
func (it *item[T]) rollBack(exits wait.Exits, cause error) (err error) {
	d := &disposal{cause: cause, boss: wait.Self(), wantsErr: true}
	defer func() {
		it.stopAwaiting(d)
		err = multierr.Append(err, d.err)
	}()
	gaveUp := it.awaitDisposal(d, exits)
	if gaveUp == nil {
		return nil
	}
	if wait.For(&d.done, wait.Exits{Timeout: rollBackTime}) == nil || errors.Is(cause, gaveUp) {
		return nil
	}
	return it.pool.fail("get from", gaveUp)
}

// A disposal is a discard on a goroutine of its own, which a Get can leave behind.
type disposal struct {
	cause error // is for the context of the value's scope
	done  wait.Event

	// The pool's lock guards the rest.
	boss     wait.Task // is the Get that waits, or zero
	job      *wait.Job // lets a release close what that Get is in the middle of
	wantsErr bool      // says that errors go to err, and not to the backlog
	err      error
}

// awaitDisposal starts d and waits for it. If the context of exits ends first, it
// interrupts the value.
func (it *item[T]) awaitDisposal(d *disposal, exits wait.Exits) error {
	go it.dispose(d)
	err := wait.For(&d.done, exits)
	if err != nil && exits.Context.Err() != nil {
		// The disposal must begin the close, which would otherwise lack its cause.
		_ = wait.For(&d.done, wait.Exits{Owners: [2]wait.Owner{it.scope}})
		it.mu.Lock()
		it.escalateLocked()
		it.mu.Unlock()
	}
	return err
}

// stopAwaiting sends any later errors to the backlog, so that d.err may be read.
func (it *item[T]) stopAwaiting(d *disposal) {
	it.pool.mu.Lock()
	defer it.pool.mu.Unlock()
	if d.job != nil {
		d.job.End()
	}
	d.boss, d.wantsErr = 0, false
}

// dispose is the goroutine of a disposal.
//
// The pool's Close must not read the backlog before the errors are in it. So the
// discard runs as the opening of an entry that depends on the pool's leases, which
// holds recall off, in a way that a release which closes the pool is known not to wait
// for. That entry is in a scope of its own, where there is no thread and no limit.
// If it is refused the pool is closing, and closes the value itself.
func (it *item[T]) dispose(d *disposal) {
	p := it.pool
	defer d.done.Set()
	p.mu.Lock()
	if d.boss != 0 {
		d.job = wait.ActFor(d.boss)
		defer d.job.End()
	}
	p.mu.Unlock()

	path, began := p.home.Path(), false
	err := call("closing the pool", func() error {
		return lifecycle.Run(path, func(s *lifecycle.Scope) error {
			_, err := lifecycle.Acquire(s, "discarding", func() (struct{}, error) {
				began = true
				it.discardAndReport(d)
				return struct{}{}, nil
			}, func(struct{}) error { return nil }, lifecycle.DependsOn(p.leases))
			return without(err, path+"/discarding", lifecycle.ErrClosed)
		})
	})
	if began {
		p.report(d, err) // It is from a close that one of the releases asked for.
	}
}

func (it *item[T]) discardAndReport(d *disposal) {
	err := d.cause
	defer func() {
		// CloseInto has appended to the cause, which Get reports by itself.
		err = multierr.Combine(multierr.Errors(err)[len(multierr.Errors(d.cause)):]...)
		it.pool.report(d, err)
	}()
	var recorded error // CloseInto has recorded a panic in err already, with its path.
	defer errs.Catch(&recorded)
	it.discard(&err)
}

// report gives err to the Get that wants it, or keeps it for the pool's Close.
func (p *Pool[T]) report(d *disposal, err error) {
	if err == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.wantsErr {
		d.err = multierr.Append(d.err, err)
	} else {
		p.backlog.Add(fmt.Errorf("discarded value: %w", err))
	}
}

// without returns err less what it says about path itself that matches target.
func without(err error, path string, target error) error {
	return multierr.Combine(slices.DeleteFunc(multierr.Errors(err), func(err error) bool {
		var about *fs.PathError
		return errors.As(err, &about) && about.Path == path && errors.Is(err, target)
	})...)
}
