package lifecycle

import (
	"errors"
	"runtime"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// startThread gives s a thread of its own. Its goroutine never unlocks, so the OS
// thread ends with it, and no other goroutine inherits what a library has left in
// its thread-local storage.
func (s *scope) startThread() {
	t := wait.NewThread()
	s.ownThread(t)
	go func() {
		runtime.LockOSThread()
		t.Serve()
	}()
}

func (s *scope) ownThread(t *wait.Thread) { s.thread, s.flags = t, s.flags|flagOwnsThread }

func (s *scope) stopThread() {
	if s.flags&flagOwnsThread != 0 {
		s.thread.Stop()
	}
}

// DoOnThread runs fn on the thread of an [OnThread] scope, and returns its
// error. If the caller is already on that thread, or s has none, fn is simply
// called. A panic or runtime.Goexit in fn continues in the caller.
//
// It works while s is closing, so that releases may use it, and returns
// [ErrClosed] once s has closed, even if it was waiting for the thread by then.
// It does not hold off Close: use [Ref.Use] around it for that.
//
// When short calls come in a run, the thread spins between them, for up to 200 µs. An idle thread sleeps.
//
// The thread runs one function at a time. But while fn waits in a call of this
// module, such as a Close or a pool's Get, the thread runs those of other callers,
// so fn must not hold a lock across such a call that they need.
func (s *Scope) DoOnThread(fn func() error) error {
	in := s.inner()
	const op = "call on thread of"
	switch {
	case in.missing():
		return errs.Op(op, "(no scope)", errs.ErrNoScope)
	case fn == nil:
		return errs.Op(op, in.Path(), errs.ErrNilFunc)
	}
	if !in.ended.Load() {
		if in.thread == nil || in.thread.IsCaller() {
			return fn()
		}
		if ran, err := in.thread.DoIfListening(fn); ran {
			return err
		}
	}
	for {
		guard := in.self.lock()
		if !in.Handle().live() {
			guard.mu.Unlock()
			return errs.Op(op, in.Path(), in.closedError())
		}
		changed := in.self.nextChange()
		guard.mu.Unlock()
		if ran, err := in.thread.Do(wait.Exits{Context: changed.Context()}, fn); ran {
			return err
		}
	}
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
		return errs.Op("run", name, errs.ErrNilFunc)
	case !sys.MayBeMainThread():
		return errs.Op("run", name, errNotMainThread)
	case wait.CurrentThread() != nil:
		return errs.Op("run", name, errors.New("the main thread already serves a scope; make a child of that one"))
	}
	t := wait.NewThread()
	onMain := scopeOption(func(s *scope) { s.ownThread(t) })
	s := newScope(nil, name, append([]ScopeOption{onMain}, opts...), false)
	return t.ServeDuring(func() error { return s.runAndClose(fn) })
}
