// Package pool reuses values that are costly to make, such as services and
// simulator environments.
//
// Each value has a scope of its own, so discarding it releases all that it
// holds. Each lease belongs to the borrower's scope, so when that closes the
// value is reset and goes back. One Close of the pool ends every value, those
// being built and those on loan included.
package pool

import (
	"cmp"
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/errs/backlog"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// Stats is a copy of a pool's counters.
type Stats struct {
	Idle, InUse, Starting, Waiting int // right now

	Leases    int64         // granted so far
	Created   int64         // values that New has made
	Failed    int64         // calls of New that failed
	Discarded int64         // values ended before the pool
	WaitTime  time.Duration // the total that callers of Get have queued
}

// A Pool lends values of type T. Its methods may be called from any goroutine.
// Make one with [New]: a nil or zero Pool lends nothing.
type Pool[T any] struct {
	// These are constant once New has returned.
	config    Config[T]
	leaseName string
	home      *lifecycle.Scope // is the pool's entry in its owner's scope
	thread    *wait.Thread     // is that of home, or nil

	// These are the entries of home, in the order in which they close.
	wakeups *lifecycle.Scope // is empty, and nil without Config.Interrupt; see useNearThread
	leases  lifecycle.Handle // has recall as its release
	values  *lifecycle.Scope // holds the scope of each item

	closed     atomic.Bool // is set under mu, when recall begins
	leaseCount atomic.Int64

	// mu guards the rest. It may be locked while an item is, but never the other
	// way round, and is not held across a wait or a call of the Config's functions.
	mu       sync.Mutex
	items    map[*item[T]]struct{}       // count towards Max, from the end of New until they are gone
	idle     []*item[T]                  // has the longest idle first, and is empty while anyone waits
	queue    list.List                   // holds a *waiter for each Get that has yet to be served
	onThread map[*wait.Thread]*waiter[T] // holds the waiters that are a scope's thread
	stats    Stats                       // lacks the counts that Stats works out
	clock    clock
	backlog  backlog.Errors // keeps errors that had no caller, for Close

	// stopExpiry stops the timer behind MaxIdleTime, and is nil while none is set. It waits for
	// a call of expire, so it must not be called under mu.
	stopExpiry func()
}

// New returns an empty pool that belongs to s.
func New[T any](s *lifecycle.Scope, config Config[T]) (*Pool[T], error) {
	config.Name = cmp.Or(config.Name, "pool")
	p := &Pool[T]{
		config:    config,
		leaseName: config.Name + " lease",
		items:     map[*item[T]]struct{}{},
		onThread:  map[*wait.Thread]*waiter[T]{},
		clock:     newClock(),
	}
	_, err := s.Build(config.Name, func(home *lifecycle.Scope) (err error) {
		p.home, p.thread = home, wait.ThreadOf(home)
		if err := config.validate(); err != nil {
			return p.fail("make", err)
		}
		p.values = home.Child("values", lifecycle.Unordered())
		p.leases, err = home.Defer("leases", p.recall)
		if config.Interrupt != nil {
			p.wakeups = home.Child("wakeups")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pool[T]) unmade() bool { return p == nil || p.home == nil }

func (p *Pool[T]) fail(op string, err error) error {
	if err == lifecycle.ErrClosed { //nolint:errorlint // One that is wrapped says more already.
		err = unexported.ClosedError(p.home)
	}
	return errs.Op(op, p.home.Path(), err)
}

// Stats returns the pool's counters.
func (p *Pool[T]) Stats() Stats {
	if p.unmade() {
		return Stats{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stats
	s.Waiting, s.Leases = p.queue.Len(), p.leaseCount.Load()
	s.Idle, s.InUse = len(p.idle), len(p.items)-len(p.idle)
	return s
}

// Handle returns the handle of the pool's entry in its scope.
func (p *Pool[T]) Handle() lifecycle.Handle {
	if p.unmade() {
		return lifecycle.Handle{}
	}
	return p.home.Handle()
}

// Close ends every lease and then every value, the values all at the same time.
// It waits for calls of [Lease.Use] and of Config.New. Callers of Get receive
// [lifecycle.ErrClosed]. It also returns errors from closing values that were
// discarded with no caller to tell, such as a service that crashed while idle.
func (p *Pool[T]) Close() error {
	if p.unmade() {
		return nil
	}
	err := p.home.Handle().Close()
	if !p.closed.Load() {
		return err // The caller is a release, and the close has been left for later.
	}
	// If the release of a discarded value closed the pool, that Close had no caller either.
	return multierr.Append(err, p.takeBacklog())
}

// recall is the step of closing that ends the leases. No discard in the background
// is under way, and none can begin, so the backlog is complete.
func (p *Pool[T]) recall() error {
	p.mu.Lock()
	p.closed.Store(true)
	items, stopExpiry := p.items, p.stopExpiry
	p.items, p.idle = nil, nil
	p.mu.Unlock()
	if stopExpiry != nil && p.clock.reachable() { // Otherwise it fires once more, and finds nothing.
		stopExpiry()
	}

	return wait.OffThread(func() error {
		// A scope makes every Close run, whatever the others do.
		leases := lifecycle.NewScope(p.home.Path(), lifecycle.Unordered())
		for it := range items {
			_, _ = leases.Defer("lease", it.recall) // A new scope refuses nothing.
		}
		err := leases.Close()
		return multierr.Append(p.takeBacklog(), err)
	})
}

func (p *Pool[T]) takeBacklog() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.backlog.Take("discarded values failed to close")
}
