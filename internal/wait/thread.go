package wait

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
)

// A Thread is a goroutine, locked to its OS thread, that runs calls for others.
//
// A call that waits runs further calls on top of itself, and cannot go on until
// those have returned. So the library keeps long waits of its own off a thread
// where it can; see [OffThread].
type Thread struct {
	calls   chan *call
	stop    chan struct{}
	bubble  goroutine.Bubble
	id      atomic.Uintptr // is that of its goroutine, while that serves
	mailbox mailbox

	// Only the thread itself uses these.
	running *call     // is the innermost call
	waits   []*waiter // are under way, outermost first
}

// NewThread returns a thread that has yet to Serve.
func NewThread() *Thread {
	return &Thread{calls: make(chan *call), stop: make(chan struct{}), bubble: goroutine.CurrentBubble()}
}

// threads finds the Thread that a goroutine is. Every Close asks, so the counts of
// threads by hash spare nearly all other goroutines the map.
var threads struct {
	byHash [256]atomic.Int32
	byID   sync.Map // goroutine.ID to *Thread
}

func threadsLike(id goroutine.ID) *atomic.Int32 {
	return &threads.byHash[uint64(id)*0x9e3779b97f4a7c15>>56]
}

func threadOf(id goroutine.ID) *Thread {
	if threadsLike(id).Load() == 0 {
		return nil
	}
	found, _ := threads.byID.Load(id)
	t, _ := found.(*Thread)
	return t
}

// CurrentThread returns the Thread that the caller is, or nil.
func CurrentThread() *Thread { return threadOf(goroutine.Current()) }

// IsCaller reports whether the caller is t.
func (t *Thread) IsCaller() bool { return goroutine.ID(t.id.Load()) == goroutine.Current() }

// Serve makes the calling goroutine the thread, and runs calls until Stop.
func (t *Thread) Serve() {
	id := goroutine.Current()
	threads.byID.Store(id, t)
	threadsLike(id).Add(1)
	t.id.Store(uintptr(id))
	defer t.id.Store(0)
	defer threadsLike(id).Add(-1)
	defer threads.byID.Delete(id)
	t.serveUntilStopped()
}

func (t *Thread) serveUntilStopped() {
	stopped := false
	defer func() {
		if !stopped {
			t.serveUntilStopped() // A call has used Goexit, and the thread must outlast it.
		}
	}()
	t.runInARow(t.mailbox.close())
	for !stopped {
		select {
		case c := <-t.calls:
			t.runInARow(c)
		case <-t.stop:
			stopped = true
		}
	}
}

// ServeDuring is Serve while fn, which must lead to Stop, runs on a goroutine of its
// own. It ends as fn does.
func (t *Thread) ServeDuring(fn func() error) error {
	var r result
	var done Event
	go r.capture(fn, done.Set)
	t.Serve()
	done.Wait()
	return r.resume()
}

// Stop ends Serve once the calls under way have returned. Call it once.
func (t *Thread) Stop() { close(t.stop) }

// incoming returns where t gets its calls, or nil if t is nil.
func (t *Thread) incoming() <-chan *call {
	if t == nil {
		return nil
	}
	return t.calls
}

// A call is one function for a Thread to run.
type call struct {
	fn      func() error
	boss    Task
	askedAt origin.Stack
	label   goroutine.Label
	later   []func() error
	job     Job
	result
	done Event
}

func (c *call) task() Task { return Task(unsafe.Pointer(c)) }

// A result is how a function ended on another goroutine.
type result struct {
	err       error
	returned  bool
	recovered any
}

// capture runs fn, and then ended, however fn ends.
func (r *result) capture(fn func() error, ended func()) {
	defer func() {
		r.recovered = recover()
		ended()
	}()
	r.err = fn()
	r.returned = true
}

// resume ends as the function did: with its error, its panic or its Goexit.
func (r *result) resume() error {
	if r.recovered != nil {
		panic(r.recovered)
	}
	if !r.returned {
		runtime.Goexit()
	}
	return r.err
}

func (t *Thread) run(c *call) { t.runThen(c, func() {}) }

// runThen calls ending once c has run, just before its sender is told.
func (t *Thread) runThen(c *call, ending func()) {
	outer, label := t.running, goroutine.CurrentLabel()
	c.job = Job{c.task(), [2]Task{c.boss, outer.task()}, true, c.askedAt}
	c.job.begin()
	t.running = c
	goroutine.SetLabel(c.label) // What fn creates belongs to the caller's test.
	c.capture(c.fn, func() {
		goroutine.SetLabel(label)
		t.running = outer
		c.job.End()
		ending()
		c.done.Set()
	})
}

// Do runs fn on t, and returns its error. A panic or Goexit in fn continues in the
// caller. If t is nil, or is the caller, fn is simply called.
//
// The exits hold until t is free to begin, since fn cannot be stopped. If one is
// taken, or t has stopped, ran is false and the error says why.
func (t *Thread) Do(x Exits, fn func() error) (ran bool, err error) {
	if t == nil {
		return true, fn()
	}
	own := CurrentThread()
	if own == t {
		return true, fn()
	}
	c := t.newCall(fn)
	if !t.mailbox.post(c) {
		if err := t.send(c, x, own); err != nil {
			return false, err
		}
	}
	return true, c.finish()
}

// DoIfListening is Do for a thread that is spinning for its next call, and so needs no exits. If it
// is not, ran is false.
func (t *Thread) DoIfListening(fn func() error) (ran bool, err error) {
	if t.mailbox.isOpen() {
		if c := t.newCall(fn); t.mailbox.post(c) {
			return true, c.finish()
		}
	}
	return false, nil
}

func (t *Thread) newCall(fn func() error) *call {
	c := &call{fn: fn, boss: Self(), askedAt: Caller(), label: goroutine.CurrentLabel()}
	c.done.Remote = t.bubble == 0
	return c
}

// finish waits for a call that has been taken, and ends as it did.
func (c *call) finish() error {
	c.done.Wait()
	err := c.resume()
	for _, finish := range c.later {
		// The checker uses this package, and the command builds that with nothing but what Go ships.
		if late := finish(); err == nil {
			err = late
		} else if late != nil {
			err = fmt.Errorf("%w; %w", err, late)
		}
	}
	return err
}

// send returns once t has taken c. own is the caller's thread, if it is one.
func (t *Thread) send(c *call, x Exits, own *Thread) error {
	if own != nil {
		// Nothing can be sent from under another call, so this is ready to go on at once.
		defer own.track(waiter{event: &c.done, exits: Exits{Timeout: 1}})()
	}
	exit := x.channels()
	defer exit.close()
	for {
		select {
		case t.calls <- c:
			return nil
		case other := <-own.incoming():
			own.run(other)
			continue
		case <-t.stop:
			if err := x.Err(); errors.Is(err, errs.ErrClosed) {
				return err // It names the closer.
			}
			return errs.ErrClosed
		case <-exit.cancelled:
		case <-exit.closing[0]:
		case <-exit.closing[1]:
		case <-exit.timedOut:
		}
		return x.taken()
	}
}

// Later has fn run by whoever sent the call that t is running, once that has
// returned. It is for a wait that is impossible here, because it needs a call
// further down this thread's stack to go on. Only t itself may call it.
func (t *Thread) Later(fn func() error) { t.running.later = append(t.running.later, fn) }

// track records a wait of t's until the returned function is called.
func (t *Thread) track(w waiter) (untrack func()) {
	t.waits = append(t.waits, &w)
	return func() { t.waits = slices.Delete(t.waits, len(t.waits)-1, len(t.waits)) }
}

// ForUnlessBurying is For with no exits, for a wait that may need an earlier call on t
// to go on, and so never end. Once such a call has had nothing but this one to wait
// for, for about a second, it asks giveWay whether to stop. It reports whether e was
// set. Only t itself may call it.
func (t *Thread) ForUnlessBurying(e *Event, giveWay func() bool) bool {
	earlier := t.waits
	if len(earlier) == 0 {
		e.Wait()
		return true
	}
	defer t.track(waiter{event: e})()
	for buried := false; ; buried = slices.ContainsFunc(earlier, (*waiter).over) {
		w := waiter{event: e, exits: Exits{Timeout: time.Second / 2}, thread: t}
		w.block()
		if e.IsSet() || buried && giveWay() {
			return e.IsSet()
		}
	}
}
