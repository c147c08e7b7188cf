package worker

import (
	"context"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A mode says who wants the result of a call.
type mode uint8

const (
	awaited   mode = iota // its caller does, and looks for the reply itself at first
	queued                // a Future does, and the session's reader looks for it
	sent                  // nobody does, but Flush or Close returns its error
	cancelled             // nobody does any more
)

type request struct {
	mode        mode             // is guarded by the session once submitted
	completions *completionQueue // hears of the end, if it is not nil

	// onStop, if not nil, is called when the worker is asked to stop. The call still holds its arrays.
	onStop func()
}

// A call is the owner's record of one request.
type call struct {
	request
	def     *definition
	session *session
	seq     uint64
	out     unsafe.Pointer
	loans   []*lifecycle.Loan[*segment.Block] // are held until the worker can no longer touch them

	ended atomic.Bool
	err   error // may be read once the call has ended

	// The session guards the rest. Most calls need none of it.
	recalled    error // is its result if a Shutdown has cancelled it
	cancelledAt time.Duration
	event       *wait.Event   // is for those who wait
	done        chan struct{} // is for Future.Done
}

func (c *call) returnLoans() {
	for _, loan := range c.loans {
		loan.Return()
	}
	c.loans = nil
}

// end settles c. The session is locked.
func (c *call) end(err error) {
	c.returnLoans()
	c.err = err
	c.ended.Store(true)
	if c.done != nil {
		close(c.done)
	}
	if c.event != nil {
		c.event.Set()
	}
	if c.completions != nil {
		c.completions.add(c.session.index)
	}
}

// doneChan returns a channel that is closed when c has ended. The session's
// goroutines close it, so it is made where they were.
func (c *call) doneChan() <-chan struct{} {
	s := c.session
	s.mu.Lock()
	done := c.done
	s.mu.Unlock()
	switch {
	case done != nil:
		return done
	case c.ended.Load():
		return wait.AlreadyDone
	}
	fresh := s.origin.MakeChan()
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ended.Load() {
		return wait.AlreadyDone
	}
	if c.done == nil {
		c.done = fresh
	}
	return c.done
}

// await reports whether c ended before ctx. A quick reply is picked up here,
// which saves waking the reader and being woken by it.
func (c *call) await(ctx context.Context) bool {
	s := c.session
	if c.ended.Load() {
		return true
	}
	if loan, err := s.memory.Borrow(); err == nil {
		futex.Spin(func() bool {
			if s.link.replies.used() != 0 && s.mu.TryLock() {
				s.exchange()
				s.mu.Unlock()
			}
			return c.ended.Load()
		})
		loan.Return()
	}
	if c.ended.Load() {
		return true
	}
	s.mu.Lock()
	if c.event == nil {
		c.event = &wait.Event{Remote: true}
	}
	event := c.event
	s.wakeReader()
	s.mu.Unlock()
	if !c.ended.Load() {
		// Close, Shutdown and the Timeout need no exit here: each of them ends the call.
		_ = wait.For(event, wait.Exits{Context: ctx})
	}
	return c.ended.Load()
}

// endedByDeath reports whether c's error is the end of the process. The session is locked.
func (c *call) endedByDeath() bool {
	death := c.session.death
	return death != nil && c.err == error(death) //nolint:errorlint // the very same
}

// collect returns the error of a call that has ended.
func (c *call) collect() error {
	if s := c.session; c.err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.endedByDeath() {
			s.deathIsDue = false
			s.crashIsDue.Store(false)
		}
	}
	return c.err
}

// cancel gives c up, and reports false if it has already ended.
func (c *call) cancel() bool {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ended.Load() {
		return false
	}
	if !c.stopping() {
		c.askToStop()
	}
	c.mode = cancelled
	return true
}

// stopping reports whether the worker has been asked to stop c. The session is locked.
func (c *call) stopping() bool { return c.mode == cancelled || c.recalled != nil }

// askToStop has the worker skip or leave c, and starts its Grace. The session is locked.
func (c *call) askToStop() {
	s := c.session
	c.cancelledAt = wait.Now()
	s.cancelled++
	s.link.cancelFlag(c.seq).Store(c.seq)
	if c.onStop != nil {
		c.onStop()
	}
	s.watchdog.Broadcast()
}

// failure describes a call that the worker has not answered.
func (c *call) failure(cause error) error { return c.session.describe(c.def.name, cause) }
