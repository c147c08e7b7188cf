package lifecycle

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/sys"
)

// A thread is a goroutine, locked to its OS thread, that runs calls for others.
type thread struct {
	id    atomic.Uintptr // its goroutine.ID while it serves
	calls chan *call
	stop  chan struct{}

	running *call // the innermost; only the thread uses it
}

// threads finds the thread that a goroutine is, if any.
var threads sync.Map // goroutine.ID to *thread

type call struct {
	fn    func() error
	boss  goroutine.ID
	label goroutine.Label
	done  chan struct{}

	err       error
	returned  bool
	recovered any

	// Closes that could not wait on the thread. They may have been blocked only
	// by a call further down its stack, which the caller is free to wait for.
	unfinished []Handle
}

func newThread() *thread {
	return &thread{calls: make(chan *call), stop: make(chan struct{})}
}

// serveLocked never unlocks, so the OS thread ends with the goroutine, and no
// other goroutine inherits what a library has left in its thread-local storage.
func (t *thread) serveLocked() {
	runtime.LockOSThread()
	t.serve()
}

// serve runs calls until t.stop is closed.
func (t *thread) serve() {
	id := goroutine.Current()
	t.id.Store(uintptr(id))
	threads.Store(id, t)
	stopped := false
	defer func() {
		if !stopped {
			t.serve() // a call used Goexit, and the thread must outlast it
		}
		threads.Delete(id)
		t.id.Store(0)
	}()
	t.serveUntil(t.stop)
	stopped = true
}

func (t *thread) serveUntil(done <-chan struct{}) {
	for {
		select {
		case c := <-t.calls:
			t.run(c)
		case <-done:
			return
		}
	}
}

func (t *thread) run(c *call) {
	outer := t.running
	t.running = c
	defer func() { t.running = outer }()
	c.run()
}

func (c *call) run() {
	job, label := actFor(c.boss), goroutine.CurrentLabel()
	goroutine.SetLabel(c.label) // what fn creates belongs to the caller's test
	defer func() {
		c.recovered = recover()
		goroutine.SetLabel(label)
		job.end()
		close(c.done)
	}()
	c.err = c.fn()
	c.returned = true
}

// result ends as the call did: with its error, its panic or its Goexit.
func (c *call) result() error {
	if c.recovered != nil {
		panic(c.recovered)
	}
	if !c.returned {
		runtime.Goexit()
	}
	return c.err
}

func newCall(fn func() error) *call {
	return &call{fn: fn, boss: goroutine.Current(), label: goroutine.CurrentLabel(), done: make(chan struct{})}
}

// do runs fn on t, unless t has stopped. With closing set, a caller that is
// itself a thread goes on serving while it waits.
func (t *thread) do(fn func() error, closing bool) (ran bool, err error) {
	if goroutine.ID(t.id.Load()) == goroutine.Current() {
		return true, fn()
	}
	var incoming chan *call
	own := currentThread()
	if closing && own != nil {
		incoming = own.calls
	}
	c := newCall(fn)
	for send, stop := t.calls, t.stop; ; {
		select {
		case send <- c:
			send, stop = nil, nil
		case other := <-incoming:
			own.run(other)
		case <-stop:
			return false, nil
		case <-c.done:
			err = c.result()
			for _, h := range c.unfinished {
				err = multierr.Append(err, h.Close())
			}
			return true, err
		}
	}
}

func currentThread() *thread {
	t, _ := threads.Load(goroutine.Current())
	own, _ := t.(*thread)
	return own
}

// await is how a Close blocks. A thread keeps serving meanwhile, because what
// it waits for may need a release to run on it.
func await(done <-chan struct{}) {
	if t := currentThread(); t != nil {
		t.serveUntil(done)
	} else {
		<-done
	}
}

func (s *Scope) stopThread() {
	if s.flags&flagOwnsThread != 0 {
		close(s.thread.stop)
	}
}

// DoOnThread runs fn on the thread of an [OnThread] scope, and returns its
// error. If the caller is already on that thread, or s has none, fn is simply
// called. A panic or runtime.Goexit in fn continues in the caller.
//
// It works while s is closing, so that releases may use it, and returns
// [ErrClosed] once s has closed. It does not hold off Close: use [Ref.Use]
// around it for that.
func (s *Scope) DoOnThread(fn func() error) error {
	switch {
	case s.missing():
		return opError("call on thread of", "(no scope)", errNoScope)
	case fn == nil:
		return opError("call on thread of", s.Path(), errNilFunc)
	}
	guard := s.self.lock()
	live := s.Handle().live()
	guard.mu.Unlock()
	if live && s.thread == nil {
		return fn()
	}
	if live {
		if ran, err := s.thread.do(fn, false); ran {
			return err
		}
	}
	return opError("call on thread of", s.Path(), ErrClosed)
}

var errNotMainThread = errors.New("the caller is not on the main thread; call runtime.LockOSThread in an init function, and this from main or TestMain")

// RunOnMainThread calls fn with a root [OnThread] scope whose thread is the
// program's first, as windowing libraries and some MPI builds demand. It closes
// the scope however fn ends, and returns fn's error followed by any from
// closing. fn runs on a goroutine of its own while the caller serves the thread.
//
// Call it from main or TestMain, in a program that has
//
//	func init() { runtime.LockOSThread() }
func RunOnMainThread(name string, fn func(*Scope) error, opts ...ScopeOption) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	switch {
	case fn == nil:
		return opError("run", name, errNilFunc)
	case !sys.MayBeMainThread():
		return opError("run", name, errNotMainThread)
	case currentThread() != nil:
		return opError("run", name, errors.New("the main thread already serves a scope; make a child of that one"))
	}
	t := newThread()
	onMain := scopeOption(func(s *Scope) { s.thread, s.flags = t, s.flags|flagOwnsThread })
	s := NewScope(name, append([]ScopeOption{onMain}, opts...)...)
	c := newCall(func() error { return s.runAndClose(fn) })
	c.boss = 0 // the caller is not blocked on it, but serving
	go c.run()
	t.serve()
	<-c.done
	return c.result()
}
