package pool

import (
	"container/list"
	"context"
	"slices"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A waiter is a goroutine that is queued in Get. The pool's lock guards it.
//
// A scope's thread runs further calls while it waits, so it may be in several Gets
// at once, of which only the innermost can go on. They share one waiter, and the
// innermost takes whatever is granted to any. Otherwise it could wait for a value
// that has gone to a Get beneath it.
type waiter[T any] struct {
	thread  *wait.Thread    // is nil for any other goroutine
	tickets []*list.Element // are its elements of the pool's queue, in the same order
	grants  []*item[T]      // are what it has been served; nil stands for a reserved slot
	served  wait.Cond
}

// claim returns an idle item, or nil with a slot reserved for a new one. With
// first set it goes to the front of the queue, as a Get does whose item was unfit.
func (p *Pool[T]) claim(ctx context.Context, borrower *lifecycle.Scope, first bool) (*item[T], error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if p.closed.Load() {
		p.mu.Unlock()
		return nil, lifecycle.ErrClosed
	}
	// Whatever was free has been dispatched, so this jumps no queue.
	it, ok := p.grant()
	if ok {
		p.mu.Unlock()
		return it, nil
	}
	return p.awaitGrant(p.exits(ctx, borrower), first)
}

// awaitGrant is the rest of claim, for a caller that must queue. It unlocks p.
func (p *Pool[T]) awaitGrant(exits wait.Exits, first bool) (it *item[T], err error) {
	w, began, served := p.enqueue(first), p.clock.read(goroutine.Now), false
	// This is deferred because a call that a thread runs meanwhile may use Goexit.
	defer func() {
		p.stats.WaitTime += p.clock.read(goroutine.Now) - began
		grant, granted := p.dequeue(w)
		p.mu.Unlock()
		switch {
		case served:
			it = grant
		case grant != nil:
			grant.giveBack() // It came together with an exit, and goes to the next in line.
		case granted:
			p.finishBuild(nil)
		}
	}()
	for len(w.grants) == 0 && err == nil {
		err = w.served.Wait(&p.mu, exits)
	}
	if err == nil && p.home.Context().Err() != nil {
		err = lifecycle.ErrClosed
	}
	served = err == nil
	return nil, err
}

// enqueue gives the caller's waiter one more ticket. p is locked.
func (p *Pool[T]) enqueue(first bool) *waiter[T] {
	thread := wait.CurrentThread()
	w := p.onThread[thread]
	if w == nil {
		w = &waiter[T]{thread: thread}
		if thread != nil {
			p.onThread[thread] = w
		}
	}
	if first {
		w.tickets = slices.Insert(w.tickets, 0, p.queue.PushFront(w))
	} else {
		w.tickets = append(w.tickets, p.queue.PushBack(w))
	}
	return w
}

// dequeue takes one grant from w, or else one ticket, and so leaves one or the other
// for each Get beneath the caller. p is locked.
func (p *Pool[T]) dequeue(w *waiter[T]) (grant *item[T], granted bool) {
	granted = len(w.grants) > 0
	if granted {
		grant = pop(&w.grants)
	} else {
		p.queue.Remove(pop(&w.tickets))
	}
	if len(w.grants)+len(w.tickets) == 0 {
		delete(p.onThread, w.thread)
	}
	return grant, granted
}

// grant takes the idle item that was used last, or reserves a slot. p is locked.
func (p *Pool[T]) grant() (it *item[T], ok bool) {
	if len(p.idle) > 0 {
		return pop(&p.idle), true
	}
	starting := p.stats.Starting
	if len(p.items)+starting >= p.config.Max || p.config.MaxStarting > 0 && starting >= p.config.MaxStarting {
		return nil, false
	}
	p.stats.Starting++
	return nil, true
}

// dispatch serves waiters in order while it can. p is locked.
func (p *Pool[T]) dispatch() {
	for p.queue.Len() > 0 && !p.closed.Load() {
		it, ok := p.grant()
		if !ok {
			return
		}
		w := p.queue.Remove(p.queue.Front()).(*waiter[T])
		w.tickets, w.grants = w.tickets[1:], append(w.grants, it)
		w.served.Broadcast()
	}
}

// pop removes and returns the last element of *stack.
func pop[E any](stack *[]*E) *E {
	s, last := *stack, len(*stack)-1
	e := s[last]
	s[last], *stack = nil, s[:last]
	return e
}
