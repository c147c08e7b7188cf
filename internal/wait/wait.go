// Package wait is the one way in which the library blocks.
//
// Every wait is for an [Event], and names its [Exits]: the caller's context, the
// scopes whose closing ends it, and a timeout. A caller that is a scope's [Thread]
// goes on running that thread's calls meanwhile, so no lock may be held across a
// wait. Waits also work between a testing/synctest bubble and the world outside it,
// where a channel would end the program. Timeouts run on the clock of [Now], which
// stands still while the process is suspended.
package wait

import (
	"cmp"
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/unexported"
)

// An Owner is a scope or an [Event], and nothing else. Its context must be asked for
// anew for each wait, because each bubble has its own.
type Owner interface{ Context() context.Context }

// Exits are the ways out of a wait. Any may be left zero.
type Exits struct {
	Context context.Context // gives the context's error
	Owners  [2]Owner        // give lifecycle.ErrClosed once either begins to close
	Timeout time.Duration   // gives os.ErrDeadlineExceeded; it starts anew with each wait
}

// Err returns the error of a context or an owner that has already ended, or nil.
func (x *Exits) Err() error {
	for _, owner := range x.Owners {
		if owner != nil && owner.Context().Err() != nil {
			return closedError(owner)
		}
	}
	if x.Context != nil {
		return x.Context.Err()
	}
	return nil
}

// closedError names the closer of a scope, if that is known.
func closedError(owner Owner) error {
	if _, isEvent := owner.(*Event); isEvent {
		return errs.ErrClosed
	}
	return unexported.ClosedError(owner)
}

// taken returns the error of the exit that has been taken.
func (x *Exits) taken() error { return cmp.Or(x.Err(), os.ErrDeadlineExceeded) }

// For blocks until e is set, and returns nil, or until an exit is taken, and
// returns its error. If both have happened, the event wins.
func For(e *Event, x Exits) error {
	if e.IsSet() {
		return nil
	}
	w := waiter{event: e, exits: x}
	if x.Timeout > 0 {
		w.began = Now()
	}
	if t := CurrentThread(); t != nil {
		defer t.track(w)()
		w.thread = t
	}
	if e.Remote && goroutine.CurrentBubble() != 0 {
		w.busyWait()
	} else {
		w.block()
	}
	if e.IsSet() {
		return nil
	}
	return x.taken()
}

// Sleep pauses for d on the clock of Now, even in a bubble, and returns nil, unless an
// exit is taken first. It does not use x.Timeout.
func Sleep(d time.Duration, x Exits) error {
	x.Timeout = max(d, 1)
	_ = For(&Event{Remote: true}, x) // Nothing sets the event.
	return x.Err()
}

// Poll calls done, with growing pauses, until it returns true. It is for what sends no event,
// such as a process that is not our child. If patience is positive it gives up after that
// long. It returns the last result of done.
func Poll(patience time.Duration, done func() bool) bool {
	const shortestPause, longestPause = 100 * time.Microsecond, 20 * time.Millisecond
	began := Now()
	for pause := shortestPause; !done(); pause = min(2*pause, longestPause) {
		if patience > 0 && Now()-began > patience {
			return false
		}
		_ = Sleep(pause, Exits{}) // It cannot fail with no exits.
	}
	return true
}

// A waiter is one call of For.
type waiter struct {
	event  *Event
	exits  Exits
	began  time.Duration // is a reading of Now, if there is a timeout
	thread *Thread       // is the caller, if not nil
}

// over reports whether the wait has no reason to go on.
func (w *waiter) over() bool {
	timedOut := w.exits.Timeout > 0 && Now()-w.began >= w.exits.Timeout
	return w.event.IsSet() || timedOut || w.exits.Err() != nil
}

// exitChannels are the Exits of one wait. Those that it lacks are nil.
type exitChannels struct {
	cancelled <-chan struct{}
	closing   [2]<-chan struct{}
	timedOut  <-chan struct{}
	stopTimer func()
}

// close ends the timeout, so that the clock need not be kept for it.
func (c *exitChannels) close() {
	if c.stopTimer != nil {
		c.stopTimer()
	}
}

func (x *Exits) channels() (c exitChannels) {
	if x.Context != nil {
		c.cancelled = x.Context.Done()
	}
	for i, owner := range x.Owners {
		if owner != nil {
			c.closing[i] = owner.Context().Done()
		}
	}
	if x.Timeout > 0 {
		timedOut := make(chan struct{})
		c.timedOut, c.stopTimer = timedOut, Here().AfterFunc(x.Timeout, func() { close(timedOut) })
	}
	return c
}

func (w *waiter) block() {
	set, exit := w.event.Done(), w.exits.channels()
	defer exit.close()
	for {
		select {
		case c := <-w.thread.incoming():
			w.thread.run(c)
			continue
		case <-set:
		case <-exit.cancelled:
		case <-exit.closing[0]:
		case <-exit.closing[1]:
		case <-exit.timedOut:
		}
		return
	}
}

// Do runs fn, which blocks where no Event can reach, such as in a read. If an exit
// is taken first, it calls interrupt, which must make fn return soon, and returns
// the exit's error. Either way fn has returned by then. fn runs on another
// goroutine, and must not panic.
func Do(x Exits, fn, interrupt func()) error {
	returned := Event{Remote: true}
	go func() {
		defer returned.Set()
		fn()
	}()
	err := For(&returned, x)
	if err != nil {
		interrupt()
		returned.Wait()
	}
	return err
}

// Each calls fn for every index below n, on at most limit goroutines at once, and
// returns when they are done. After a failure it makes no more calls, and returns
// the first error, since others would only echo it. A panic in fn is raised again
// in the caller, as is a Goexit.
func Each(n, limit int, fn func(i int) error) error {
	var next, running atomic.Int64
	var first atomic.Pointer[result]
	var finished Event
	boss, askedAt, helpers := Self(), Caller(), min(n, limit)
	if helpers < 1 {
		return nil
	}
	work := func() (err error) {
		for i := int(next.Add(1)) - 1; i < n && err == nil && first.Load() == nil; i = int(next.Add(1)) - 1 {
			err = fn(i)
		}
		return err
	}
	running.Store(int64(helpers))
	for range helpers {
		go func() {
			var r result
			job := actFor(boss, askedAt)
			r.capture(work, func() {
				if !r.returned || r.err != nil {
					first.CompareAndSwap(nil, &r)
				}
				job.End()
				if running.Add(-1) == 0 {
					finished.Set()
				}
			})
		}()
	}
	finished.Wait() // The exits are fn's own.
	if r := first.Load(); r != nil {
		return r.resume()
	}
	return nil
}

// A Cond is sync.Cond with exits. Its owner's lock guards it. The zero Cond is
// ready for use.
type Cond struct {
	Remote bool // is as in Event
	next   *Event
}

// Wait unlocks mu, waits for the next Broadcast or for an exit, and locks mu again.
func (c *Cond) Wait(mu sync.Locker, x Exits) error {
	if c.next == nil {
		c.next = &Event{Remote: c.Remote}
	}
	next := c.next
	mu.Unlock()
	defer mu.Lock()
	return For(next, x)
}

// Broadcast wakes every waiter.
func (c *Cond) Broadcast() {
	if c.next != nil {
		c.next.Set()
		c.next = nil
	}
}
