package wait

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// An Event happens once, and wakes any number of waiters. The zero Event is ready
// for use, and allocates nothing until somebody waits.
type Event struct {
	// Remote says that the event takes real time, because it comes from another
	// process or from a goroutine outside every bubble. A waiter in a bubble then
	// holds the fake clock still, as it would in a system call.
	Remote bool

	// Parent, if not nil, gives its values to Context.
	Parent context.Context

	set atomic.Bool

	mu        sync.Mutex
	cause     error
	outside   *listener
	inBubbles map[goroutine.Bubble]*listener
}

// A listener is an Event as one bubble sees it, or as the rest of the program does.
// The runtime lets nobody else touch a bubble's channels.
type listener struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// IsSet reports whether the event has happened.
func (e *Event) IsSet() bool { return e.set.Load() }

// Wait blocks until the event has happened, with no other way out.
func (e *Event) Wait() { _ = For(e, Exits{}) } // It cannot fail with no exits.

// WaitUpTo reports whether the event has happened within d, which may be zero.
func (e *Event) WaitUpTo(d time.Duration) bool { return For(e, Exits{Timeout: max(d, 1)}) == nil }

// Set makes the event happen. Later calls do nothing.
func (e *Event) Set() { e.SetCause(nil) }

// SetCause is Set with a cause for Context.
func (e *Event) SetCause(cause error) {
	e.mu.Lock()
	if e.set.Load() {
		e.mu.Unlock()
		return
	}
	e.cause = cause
	e.set.Store(true)
	reachable := [2]*listener{e.outside}
	if len(e.inBubbles) > 0 {
		// Any other bubble finds out for itself; see watch.
		own := goroutine.CurrentBubble()
		reachable[1] = e.inBubbles[own]
		for bubble := range e.inBubbles {
			if bubble != own {
				tellPacers(bubble, e)
			}
		}
	}
	e.mu.Unlock()
	for _, l := range reachable {
		if l != nil {
			l.cancel(cause)
		}
	}
}

// Done returns a channel that is closed once the event has happened. It is good
// only in the caller's bubble, or outside them if the caller is.
func (e *Event) Done() <-chan struct{} { return e.Context().Done() }

// Context returns a context that ends with the event, and is good where Done is.
func (e *Event) Context() context.Context {
	bubble := goroutine.CurrentBubble()
	e.mu.Lock()
	defer e.mu.Unlock()
	l := e.outside
	if bubble != 0 {
		l = e.inBubbles[bubble]
	}
	if l == nil {
		l = e.listen(bubble)
	}
	if e.set.Load() {
		l.cancel(e.cause)
	}
	return l.ctx
}

// listen makes the listener for the caller's bubble. e is locked.
func (e *Event) listen(bubble goroutine.Bubble) *listener {
	parent := e.Parent
	if parent == nil {
		parent = context.Background()
	}
	l := new(listener)
	l.ctx, l.cancel = context.WithCancelCause(parent)
	l.ctx.Done() // The channel belongs where this is first called, so call it here.
	if bubble == 0 {
		e.outside = l
		return l
	}
	if e.inBubbles == nil {
		e.inBubbles = map[goroutine.Bubble]*listener{}
	}
	e.inBubbles[bubble] = l
	if !e.set.Load() {
		e.watch()
	}
	return l
}
