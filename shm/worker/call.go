package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenure/tenure/internal/bell"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
)

var errNilContext = errors.New("the context is nil; pass context.Background()")

type mode uint8

const (
	awaited   mode = iota // its caller looks for the reply itself at first
	queued                // the session's reader does
	dropped               // as queued, and only an error is wanted
	cancelled             // not even that
)

type request struct {
	mode   mode       // guarded by the session once submitted
	notify chan<- int // gets the worker's index at the end, and has room for it
}

// A call is the owner's record of one request.
type call struct {
	request
	def     *definition
	session *session
	seq     uint64
	out     unsafe.Pointer
	loans   []*lifecycle.Loan[*segment.Block] // until the worker can no longer touch them

	ended atomic.Bool
	err   error
	done  chan struct{} // made when first needed; guarded by the session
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
	if c.notify != nil {
		c.notify <- c.session.index
	}
	if c.mode == dropped && err != nil && err != c.session.dead { //nolint:errorlint // the very same, which is reported once
		c.session.keep(err)
	}
}

func (c *call) doneChan() <-chan struct{} {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.done == nil {
		if c.done = make(chan struct{}); c.ended.Load() {
			close(c.done)
		} else {
			s.wakeReader()
		}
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
		bell.Spin(func() bool {
			if s.link.replies.used() != 0 && s.mu.TryLock() {
				s.exchange()
				s.mu.Unlock()
			}
			return c.ended.Load()
		})
		loan.Return()
	}
	if !c.ended.Load() {
		select {
		case <-c.doneChan():
		case <-ctx.Done():
		}
	}
	return c.ended.Load()
}

// collect returns the error of a call that has ended.
func (c *call) collect() error {
	if s := c.session; c.err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.told = s.told || c.err == s.dead //nolint:errorlint // the very same
	}
	return c.err
}

// cancel gives c up, and reports false if it has already ended.
func (c *call) cancel() bool {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ended.Load() || c.mode == cancelled {
		return !c.ended.Load()
	}
	c.mode = cancelled
	s.link.cancelFlag(c.seq).Store(c.seq)
	c.watchCancelled(s.grace, false)
	return true
}

// watchCancelled kills a worker that stays inside a cancelled call, or that stays
// in front of it because it has been stopped.
func (c *call) watchCancelled(after time.Duration, wasNext bool) {
	s := c.session
	time.AfterFunc(after, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.exchange(); c.ended.Load() {
			return
		}
		next := s.pending[s.head] == c
		if s.link.running.Load() != c.seq && (!next || !wasNext) {
			c.watchCancelled(max(s.grace, time.Second), next)
			return
		}
		s.kill(fmt.Errorf("hung: it was still inside %s %v after that call was cancelled, and was killed", c.def.name, s.grace))
		s.told = true // the caller has had its error
	})
}

// failure describes a call that the worker has not answered.
func (c *call) failure(cause error) error { return c.session.describe(c.def.name, cause) }
