package pool

import (
	"context"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A value's scope belongs to the pool, so the deadline of a borrower or of a Get does
// not reach it. Escalating passes such a deadline on: it shuts the scope down with a
// context that has ended, which interrupts every entry and so kills processes.

// A shutdown is the one escalation of an item.
type shutdown struct {
	done wait.Event
	err  error // may be read once done is set
}

// escalator returns a function that escalates, unless the value has changed hands
// since epoch. It does not block.
func (it *item[T]) escalator(epoch uint64) func() {
	return func() {
		it.mu.Lock()
		defer it.mu.Unlock()
		if it.epoch == epoch {
			it.escalateLocked()
		}
	}
}

func (it *item[T]) escalateLocked() {
	if it.shutdown != nil || it.state == retired {
		return
	}
	s := new(shutdown)
	it.shutdown = s
	it.unfit.Store(true)
	go func() {
		defer s.done.Set()
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		s.err = call("discarded value", func() error {
			// Being busy is no failure here, since a Close follows and waits for the end.
			return without(it.scope.Shutdown(expired), it.scope.Path(), lifecycle.ErrBusy)
		})
	}()
}

// retire forbids escalation, and returns the errors of any that there has been. It
// waits no longer than Shutdown does after a deadline.
func (it *item[T]) retire() error {
	it.mu.Lock()
	s := it.shutdown
	it.state, it.shutdown = retired, nil
	it.mu.Unlock()
	if s == nil {
		return nil
	}
	s.done.Wait()
	return s.err
}
