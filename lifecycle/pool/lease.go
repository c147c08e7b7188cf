package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/lifecycle"
)

// An item is a value with its scope. It is also the io.Closer of its current
// lease, so that a lease allocates nothing.
type item[T any] struct {
	pool      *Pool[T]
	scope     *lifecycle.Scope
	ref       *lifecycle.Ref[*item[T]] // keeps scope open under a user
	idleSince time.Time                // guarded by the pool

	mu      sync.Mutex
	value   T
	built   bool
	turn    int // how many leases have ended
	lease   lifecycle.Handle
	users   int
	quiet   sync.Cond // users has reached zero
	spoiled bool
	woken   bool
	chore   *int // stands for the Reset, Check or discarding under way
}

// A Lease is the loan of one value. It is a small value whose copies are safe:
// once the lease has ended, none of them reaches the value again. The zero Lease
// has ended.
type Lease[T any] struct {
	item   *item[T]
	turn   int
	handle lifecycle.Handle
}

// Value returns the value, or the zero T once the lease has ended. Nothing
// guards it: if another goroutine may close the pool or the lease, call
// [Lease.Use] instead.
func (l Lease[T]) Value() (v T) {
	if it := l.item; it != nil {
		it.mu.Lock()
		if it.turn == l.turn {
			v = it.value
		}
		it.mu.Unlock()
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
		return it.pool.fail("use lease of", errors.New("the function is nil; pass one"))
	}
	it.mu.Lock()
	if it.turn != l.turn {
		it.mu.Unlock()
		return it.pool.fail("use lease of", lifecycle.ErrClosed)
	}
	it.users++
	it.mu.Unlock()
	defer it.leave()
	return it.ref.Use(func(*item[T]) error { return fn(it.value) })
}

// Close ends the lease ahead of its scope: the value is reset, and goes back.
func (l Lease[T]) Close() error { return l.handle.Close() }

// Discard ends the lease, and closes the value instead of returning it. Use it
// for a value that has failed, or whose state is unknown.
func (l Lease[T]) Discard() error {
	if it := l.item; it != nil {
		it.mu.Lock()
		it.spoiled = it.spoiled || it.turn == l.turn
		it.mu.Unlock()
	}
	return l.Close()
}

// Handle returns the handle of the lease's entry in the borrower's scope.
func (l Lease[T]) Handle() lifecycle.Handle { return l.handle }

func (it *item[T]) lend(borrower *lifecycle.Scope) (Lease[T], error) {
	p, turn := it.pool, it.turn
	h, err := borrower.Add(p.leaseName, it)
	if err != nil {
		return Lease[T]{}, err
	}
	it.mu.Lock()
	if it.turn == turn {
		it.lease = h
	}
	it.mu.Unlock()
	p.leases.Add(1)
	if p.closed.Load() { // so recall may have missed h
		return Lease[T]{}, multierr.Append(p.fail("get from", lifecycle.ErrClosed), h.Close())
	}
	return Lease[T]{it, turn, h}, nil
}

func (it *item[T]) currentLease() lifecycle.Handle {
	it.mu.Lock()
	defer it.mu.Unlock()
	return it.lease
}

func (it *item[T]) interrupt() {
	it.mu.Lock()
	wake := it.pool.config.Interrupt
	first := wake != nil && it.built && !it.woken
	if first {
		it.woken, it.spoiled = true, true
	}
	it.mu.Unlock()
	if first {
		wake(it.value)
	}
}

// Close is the release of a lease.
func (it *item[T]) Close() (err error) {
	p := it.pool
	it.mu.Lock()
	it.turn++
	reusable := !it.spoiled && it.turn != p.config.MaxUses
	quick, lease := reusable && it.users == 0 && p.config.Reset == nil, it.lease
	it.mu.Unlock()
	if quick && (p.closed.Load() || p.putBack(it)) {
		return nil
	}

	lease.SetInterrupt(it.beginChore()) // so that the borrower's deadline reaches the value
	err = it.awaitUsers()
	if p.closed.Load() {
		return err // the pool closes all of its values together
	}
	kept := false
	defer func() { // even after a Goexit in Reset
		if !kept && !p.closed.Load() {
			err = multierr.Append(err, it.discard())
		}
	}()
	if reusable = reusable && !it.isSpoiled(); reusable && p.config.Reset != nil {
		if err = it.call("Reset", p.config.Reset); p.closed.Load() {
			return nil // cut short by the pool's own Close
		}
	}
	kept = reusable && err == nil && !quick && it.endChore() && p.putBack(it)
	return err
}

func (it *item[T]) isSpoiled() bool {
	it.mu.Lock()
	defer it.mu.Unlock()
	return it.spoiled
}

// beginChore returns a function that cuts short what is about to be done to the
// value, by shutting its scope down. After endChore it does nothing.
func (it *item[T]) beginChore() (abort func()) {
	chore := new(int)
	it.mu.Lock()
	defer it.mu.Unlock()
	it.chore = chore
	return func() {
		it.mu.Lock()
		defer it.mu.Unlock()
		if it.chore != chore {
			return
		}
		it.spoiled = true
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		go it.pool.keepError(func() error { return it.scope.Shutdown(expired) })
	}
}

// endChore reports whether the value is still fit for use.
func (it *item[T]) endChore() bool {
	it.mu.Lock()
	defer it.mu.Unlock()
	it.chore = nil
	return !it.spoiled
}

func (it *item[T]) awaitUsers() error {
	err := it.wakeUsers()
	it.mu.Lock()
	defer it.mu.Unlock()
	for it.users > 0 {
		it.quiet.Wait()
	}
	return err
}

// wakeUsers interrupts the value if anything is using it.
func (it *item[T]) wakeUsers() error {
	it.mu.Lock()
	busy := it.users > 0
	it.mu.Unlock()
	if !busy {
		return nil
	}
	return safely("Interrupt", func() error {
		if loan, err := it.ref.Borrow(); err == nil { // otherwise the Ref has woken them
			defer loan.Return()
			it.interrupt()
		}
		return nil
	})
}

// call runs one of the Config's functions as a use of the value, on its thread.
func (it *item[T]) call(name string, fn func(T) error) error {
	it.mu.Lock()
	it.users++
	it.mu.Unlock()
	defer it.leave()
	if it.pool.closed.Load() { // so recall may have missed this user
		return lifecycle.ErrClosed
	}
	return it.ref.Use(func(*item[T]) error {
		return it.scope.DoOnThread(func() error {
			return safely(name, func() error { return fn(it.value) })
		})
	})
}

func (it *item[T]) leave() {
	it.mu.Lock()
	defer it.mu.Unlock()
	if it.users--; it.users == 0 {
		it.quiet.Broadcast()
	}
}
