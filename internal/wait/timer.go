package wait

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// AfterFunc calls fn once d has passed on the clock of [Now], or on the fake one if o is
// in the caller's bubble. fn must not block: once stop has returned, fn has either
// finished or will never be called.
func (o Origin) AfterFunc(d time.Duration, fn func()) (stop func()) {
	t := &timer{fn: fn, length: d, fake: !o.outside && goroutine.CurrentBubble() != 0}
	if t.fake {
		t.pending = time.AfterFunc(d, t.look)
		return t.stop
	}
	t.release, t.began = Keep(), Now()
	Outside.soon(t.arm)
	return t.stop
}

// A timer is one call of AfterFunc.
type timer struct {
	fn            func()
	began, length time.Duration
	fake          bool
	release       func() // lets go of the clock, unless the timer is fake

	mu      sync.Mutex
	pending *time.Timer
	ended   bool
}

// left returns how long it is until fn is due.
func (t *timer) left() time.Duration { return t.length - (Now() - t.began) }

func (t *timer) arm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.pending = time.AfterFunc(t.left(), t.look)
	}
}

// look runs when the runtime's timer fires, which after a suspension is too early.
func (t *timer) look() {
	if !t.fake && t.left() > 0 {
		t.arm()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end() {
		t.fn()
	}
}

func (t *timer) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end() && t.pending != nil {
		t.pending.Stop()
	}
}

// end reports whether the timer was still running. t is locked.
func (t *timer) end() bool {
	if t.ended {
		return false
	}
	t.ended = true
	if !t.fake {
		t.release()
	}
	return true
}

// Expire takes the place of a deadline on a file or a socket, which would pass during a
// suspension. set is a method such as SetReadDeadline. The deadline passes after d on the
// clock of [Now], even in a bubble, and lift takes it away.
func Expire(set func(time.Time) error, d time.Duration) (lift func()) {
	// Setting a deadline fails only once the file is closed, which its user sees for itself.
	stop := Outside.AfterFunc(d, func() { _ = set(time.Unix(1, 0)) })
	return func() {
		stop()
		_ = set(time.Time{})
	}
}

// WithTimeout is context.WithTimeout on the clock of [Now], or on a bubble's. A suspension
// moves the context's deadline on.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if goroutine.CurrentBubble() != 0 {
		return context.WithTimeout(parent, d)
	}
	ctx, cancel := context.WithCancelCause(parent)
	stop := Outside.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return &timedContext{ctx, time.Now().Add(d), omitted()}, func() {
		stop()
		cancel(nil)
	}
}

type timedContext struct {
	context.Context
	deadline time.Time     // holds if there is no suspension
	omitted  time.Duration // is what the clock had left out by the start
}

func (c *timedContext) Deadline() (time.Time, bool) {
	own := c.deadline.Add(omitted() - c.omitted)
	if parents, ok := c.Context.Deadline(); ok && parents.Before(own) {
		return parents, true
	}
	return own, true
}

func (c *timedContext) Err() error {
	if errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}
