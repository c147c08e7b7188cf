package pool

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A state says who is responsible for an item.
//
//	state      belongs to               becomes    when
//	unlent     the idle list, or a Get  lent       the borrower has taken the lease
//	                                    refused    the lease is released before Get has returned it
//	refused    that Get                 unlent     Get gives the value back, unused
//	lent       the borrower             returning  the lease is released
//	returning  the lease's release      unlent     its users have left, it is reset, and there is room
//	retired    nobody
//
// An item in any state becomes retired once it has been discarded, or once the
// pool has recalled it.
type state uint8

const (
	unlent state = iota
	refused
	lent
	returning
	retired
)

// An item is a value with its scope. It is also the io.Closer of its current
// lease, so that a lease allocates nothing.
type item[T any] struct {
	// These are constant once the item has been built.
	pool      *Pool[T]
	scope     *lifecycle.Scope
	ref       *lifecycle.Ref[*item[T]] // keeps scope open under a user
	newCalled bool

	idleSince time.Duration // is on the pool's clock, and guarded by the pool's lock
	unfit     atomic.Bool   // says that the value must not be lent again

	// mu guards the rest. It is not held across a wait or a call of the Config's
	// functions. Once New has returned, value and built may be read without it.
	mu          sync.Mutex
	value       T
	built       bool // says that New has returned the value
	state       state
	uses        int              // counts leases, for MaxUses
	lease       lifecycle.Handle // is the latest lease's entry in its borrower
	watched     bool             // says that Use has let the deadline of that borrower reach the value
	users       int              // counts the calls of Use, Reset and Check under way
	noUsers     wait.Cond
	interrupted bool      // says that Config.Interrupt has been called
	shutdown    *shutdown // is the escalation, if there has been one

	endedBelow atomic.Uint64 // is above the epoch of every lease that has ended, and may be read without mu
	endedBy    error         // is ErrClosed, which while tracing says who ended the latest of those

	// epoch goes up whenever the value changes hands, so that neither an old Lease
	// nor an old deadline reaches it.
	epoch uint64
}

// runHook calls Reset or Check as a user of the value. The caller is on the pool's
// thread, if it has one.
func (it *item[T]) runHook(name string, fn func(T) error) error {
	it.mu.Lock()
	it.users++
	it.mu.Unlock()
	defer it.leave()
	// Close may have looked for users before this one was counted.
	if it.pool.closed.Load() {
		return errRecalled
	}
	return it.use(lifecycle.Handle{}, it.pool.mayHoldThread(), func(v T) error {
		return call(name, func() error { return fn(v) })
	})
}

// use calls fn for a user that has been counted. lease is zero for Reset and Check.
func (it *item[T]) use(lease lifecycle.Handle, nearThread bool, fn func(T) error) error {
	guarded := func() error { return it.ref.Use(func(*item[T]) error { return fn(it.value) }) }
	if nearThread {
		return it.useNearThread(lease, guarded)
	}
	return guarded()
}

func (it *item[T]) leave() {
	it.mu.Lock()
	defer it.mu.Unlock()
	it.users--
	if it.users == 0 {
		it.noUsers.Broadcast()
	}
}

// awaitUsers is a part of closing, and so has no exit of its own.
func (it *item[T]) awaitUsers() {
	it.mu.Lock()
	defer it.mu.Unlock()
	for it.users > 0 {
		_ = it.noUsers.Wait(&it.mu, wait.Exits{}) // It cannot fail with no exits.
	}
}

// wakeUsers interrupts the value if anything is using it.
func (it *item[T]) wakeUsers() error {
	it.mu.Lock()
	busy := it.users > 0
	it.mu.Unlock()
	if !busy {
		return nil
	}
	return call("Interrupt", func() error {
		it.interruptIfOpen()
		return nil
	})
}

// interruptIfOpen does nothing once the Ref is closing, since that wakes its users itself.
func (it *item[T]) interruptIfOpen() {
	loan, err := it.ref.Borrow()
	if err == nil {
		defer loan.Return()
		it.interrupt()
	}
}

// interrupt calls Config.Interrupt, at most once for each value.
func (it *item[T]) interrupt() {
	wake := it.pool.config.Interrupt
	it.mu.Lock()
	first := wake != nil && it.built && !it.interrupted
	if first {
		it.interrupted = true
		it.unfit.Store(true)
	}
	it.mu.Unlock()
	if first {
		wake(it.value)
	}
}

// putBack offers the value to the next borrower. It reports false if the value is
// unfit or there is no room, and the caller must then discard it.
func (it *item[T]) putBack() bool {
	it.mu.Lock()
	defer it.mu.Unlock()
	return it.putBackLocked()
}

// putBackLocked relies on the lock to keep a deadline from reaching the value
// once the next borrower has it.
func (it *item[T]) putBackLocked() bool {
	if it.unfit.Load() || !it.pool.acceptIdle(it) {
		return false
	}
	it.state = unlent
	it.epoch++
	return true
}

// recall ends the lease, if there is one, and all use of the value. The pool is
// closed, and closes the value's scope afterwards.
func (it *item[T]) recall() error {
	// The lease's release may be in Reset, so that is woken first.
	err := it.wakeUsers()
	it.mu.Lock()
	lease := it.lease
	it.mu.Unlock()
	err = multierr.Append(err, lease.Close())

	it.mu.Lock()
	if it.state == lent {
		it.endLease() // The lease was detached, and its release will never run.
	}
	it.mu.Unlock()
	it.awaitUsers()
	return multierr.Append(err, it.retire())
}
