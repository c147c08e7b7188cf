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
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/lifecycle"
)

// Config describes a pool. Max and New are required. A panic in any of its
// functions is returned as an error. In a [lifecycle.OnThread] scope, New, Reset
// and Check run on the thread. Reset and Check count as uses of the value, so
// they must not close the pool.
type Config[T any] struct {
	Name string // in paths and errors; the default is "pool"
	Max  int    // how many values may exist at once

	// New makes a value, and gives what it holds to s. ctx is good only for the
	// call: it ends with the context of Get, and when the pool closes.
	New func(ctx context.Context, s *lifecycle.Scope) (T, error)

	// Reset makes a returned value ready for the next borrower. If it fails,
	// the value is discarded and the lease's Close returns the error.
	Reset func(T) error

	// Check tests a used value before it is lent again. If it fails, the value
	// is discarded and Get goes on to another.
	Check func(T) error

	// Interrupt wakes whoever is blocked on a value, in [Lease.Use], Reset or
	// Check: when its lease or the pool closes, at a Shutdown's deadline, and
	// when the context of Get ends. The value is then discarded.
	Interrupt func(T)

	// Zero means no limit for each of these.
	MaxStarting int           // calls of New at once
	MaxIdle     int           // values kept unused
	MaxIdleTime time.Duration // how long a value is kept unused
	MaxUses     int           // leases of one value
}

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
type Pool[T any] struct {
	config    Config[T]
	leaseName string
	home      *lifecycle.Scope
	values    *lifecycle.Scope
	closed    atomic.Bool
	leases    atomic.Int64

	mu      sync.Mutex
	items   map[*item[T]]bool // built, and not yet gone
	idle    []*item[T]        // longest idle first; empty while anyone waits
	waiters list.List         // of chan *item[T]; a nil item is leave to build one
	stats   Stats
	expiry  *time.Timer
	errs    []error // that had no caller to go to
	dropped int     // more of those
}

// New returns an empty pool that belongs to s.
func New[T any](s *lifecycle.Scope, config Config[T]) (*Pool[T], error) {
	config.Name = cmp.Or(config.Name, "pool")
	p := &Pool[T]{config: config, leaseName: config.Name + " lease", items: map[*item[T]]bool{}}
	_, err := s.Build(config.Name, func(home *lifecycle.Scope) error {
		p.home = home
		if err := config.validate(); err != nil {
			return p.fail("make", err)
		}
		p.values = home.Child("values", lifecycle.Unordered())
		_, err := home.Defer("leases", p.recall)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (c *Config[T]) validate() error {
	switch {
	case c.New == nil:
		return errors.New("Config.New is nil; give a function that makes a value")
	case c.Max < 1:
		return fmt.Errorf("Config.Max is %d; allow one value or more", c.Max)
	case min(c.MaxStarting, c.MaxIdle, c.MaxUses) < 0 || c.MaxIdleTime < 0:
		return errors.New("a limit in Config is negative; use zero for no limit")
	}
	return nil
}

func (p *Pool[T]) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: p.home.Path(), Err: err}
}

// Stats returns the pool's counters.
func (p *Pool[T]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stats
	s.Waiting, s.Leases = p.waiters.Len(), p.leases.Load()
	if !p.closed.Load() {
		s.Idle, s.InUse = len(p.idle), len(p.items)-len(p.idle)
	}
	return s
}

// Close ends every lease and then every value, the values all at the same time.
// It waits for calls of [Lease.Use] and of Config.New. Callers of Get receive
// [lifecycle.ErrClosed]. It also returns errors from closing values that were
// discarded with no caller to tell, such as a service that crashed while idle.
func (p *Pool[T]) Close() error { return p.Handle().Close() }

// Handle returns the handle of the pool's entry in its scope.
func (p *Pool[T]) Handle() lifecycle.Handle {
	if p == nil {
		return lifecycle.Handle{}
	}
	return p.home.Handle()
}

// recall is the first step of closing.
func (p *Pool[T]) recall() error {
	p.mu.Lock()
	p.closed.Store(true)
	if p.expiry != nil {
		p.expiry.Stop()
	}
	items, err := p.items, multierr.Combine(p.errs...)
	if p.dropped > 0 {
		err = multierr.Append(err, fmt.Errorf("and %d more discarded values failed to close", p.dropped))
	}
	p.items, p.idle, p.errs = nil, nil, nil
	p.mu.Unlock()

	// A scope makes every Close run, whatever the others do.
	leases := lifecycle.NewScope(p.home.Path(), lifecycle.Unordered())
	for it := range items {
		// A new scope refuses nothing.
		_, _ = leases.Defer("lease", func() error { return multierr.Append(it.wakeUsers(), it.currentLease().Close()) })
	}
	return multierr.Append(err, leases.Close())
}

// safely calls one of the Config's functions.
func safely(name string, fn func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			cause, ok := recovered.(error)
			if !ok {
				cause = fmt.Errorf("%v", recovered)
			}
			err = fmt.Errorf("%s panicked: %w\n%s", name, cause, debug.Stack())
		}
	}()
	if err := fn(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
