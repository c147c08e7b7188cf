package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/tenure/tenure/internal/errs"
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
	// call: it ends with the context of Get, and when the pool or the borrower
	// closes.
	New func(ctx context.Context, s *lifecycle.Scope) (T, error)

	// Reset makes a returned value ready for the next borrower. If it fails,
	// the value is discarded and the lease's Close returns the error.
	Reset func(T) error

	// Check tests a used value before it is lent again. If it fails, the value
	// is discarded and Get goes on to another.
	Check func(T) error

	// Interrupt wakes whoever is blocked on a value, in [Lease.Use], Reset or
	// Check: when its lease or the pool closes, at a Shutdown's deadline, and
	// when Get gives up. The value is then discarded. It may run on any goroutine.
	Interrupt func(T)

	// Zero means no limit for each of these.
	MaxStarting int           // calls of New at once
	MaxIdle     int           // values kept unused
	MaxIdleTime time.Duration // how long a value is kept unused, not counting a suspension of the program
	MaxUses     int           // leases of one value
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

// call runs fn, and puts name on its error or its panic.
func call(name string, fn func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = &panicError{name, &errs.Panic{Value: recovered, Stack: debug.Stack()}}
		}
	}()
	if err := fn(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// A panicError says which function panicked.
type panicError struct {
	name string
	*errs.Panic
}

func (e *panicError) Error() string {
	return fmt.Sprintf("%s panicked: %v\n%s", e.name, e.Value, e.Stack)
}
