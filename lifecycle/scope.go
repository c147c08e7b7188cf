package lifecycle

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// A Scope owns resources and child scopes, and releases them, newest first,
// when it is closed. Its methods may be called from any goroutine. Make one
// with [NewScope]: a nil or zero Scope refuses every resource.
type Scope struct {
	// Reflection does not follow an unsafe.Pointer. So printing or comparing what holds a Scope, a
	// Ref or a Handle never walks all that the program owns, nor reads it without its lock.
	state unsafe.Pointer // is a *scope
}

// noScope stands for a nil or zero Scope. It stays empty.
var noScope scope

func (s *Scope) inner() *scope {
	if s == nil || s.state == nil {
		return &noScope
	}
	return (*scope)(s.state)
}

type scope struct {
	Scope       // is what the user has
	self  entry // is this scope as its parent sees it

	mu     sync.Mutex
	newest *entry
	spare  *entry // is the first of the ended entries that are kept for reuse
	block  *block
	budget *budget      // is that of the nearest scope with a Limit, this one included
	thread *wait.Thread // is constant
	more   *scopeExtras

	closedBy   origin.Stack // is that of the first Close or deadline to reach it, while tracing
	ended      atomic.Bool  // says, with no lock, that its Handle is no longer live
	opening    int32        // counts the entries in stateOpening
	spares     uint8
	blockUsed  uint8
	blockUnfit bool       // says that an entry of the block has moved, or is worn out
	sealed     bool       // says that closing has begun, so that it takes no new entry
	flags      scopeFlags // are constant
}

type scopeFlags uint8

const (
	flagUnordered scopeFlags = 1 << iota
	flagPermanent
	flagOwnsThread

	// flagOutlastsBubbles says that the scope may still be open when a testing/synctest
	// bubble that uses it ends. One that is made in a bubble has it too, unless it is a
	// root or belongs to a call of Run, or lies under such a one.
	flagOutlastsBubbles
)

// scopeExtras holds what most scopes do without.
type scopeExtras struct {
	closing    *wait.Event // is set, with the cause, once the scope is sealed
	cause      error
	unreported []*outcome // are those of Shutdowns that gave up, here or in a child
}

func (s *scope) extras() *scopeExtras {
	if s.more == nil {
		s.more = new(scopeExtras)
	}
	return s.more
}

// NewScope returns a scope with no parent. The caller must close it. The name
// begins the path of everything in it, in errors and in reports.
func NewScope(name string, opts ...ScopeOption) *Scope {
	return &newScope(nil, name, opts, false).Scope
}

// Run is [Scope.Run] for a scope with no parent: the whole of a small program.
func Run(name string, fn func(*Scope) error, opts ...ScopeOption) error {
	if fn == nil {
		return errs.Op("run", name, errs.ErrNilFunc)
	}
	return newScope(nil, name, opts, false).runAndClose(fn)
}

func (s *scope) runAndClose(fn func(*Scope) error) error {
	err := s.call(fn)
	return multierr.Append(err, s.Handle().close(err, nil))
}

// Child returns a scope that is one entry of s, and so closes with s unless it
// is closed sooner. The child of a closed scope is a closed scope.
func (s *Scope) Child(name string, opts ...ScopeOption) *Scope {
	in := s.inner()
	if in.missing() {
		in = NewScope("(no scope)").inner()
		_ = in.Close() // empty, so it cannot fail
	}
	return &newScope(in, name, opts, true).Scope
}

// newScope makes a scope. kept says that it is a child which its maker leaves to parent.
func newScope(parent *scope, name string, opts []ScopeOption, kept bool) *scope {
	s := new(scope)
	s.state = unsafe.Pointer(s)
	s.self.name, s.self.kind, s.self.target = name, kindScope, s
	s.self.owner = unsafe.Pointer(s)
	if parent != nil {
		s.self.owner, s.thread = unsafe.Pointer(parent), parent.thread
	}
	s.self.madeOutside = knownOutsideBubbles()
	if s.self.madeOutside || kept && parent.flags&flagOutlastsBubbles != 0 {
		s.flags = flagOutlastsBubbles
	}
	for _, opt := range opts {
		if opt != nil {
			opt.applyScope(&s.Scope)
		}
	}
	born := newOrigin()
	if parent == nil {
		s.self.register(born)
		return s
	}

	parent.mu.Lock()
	defer parent.mu.Unlock()
	if parent.sealed {
		s.sealed, s.closedBy, s.self.gen = true, parent.closedBy, 1
		s.ended.Store(true)
		if parent.more != nil {
			s.extras().cause = parent.more.cause
		}
		s.stopThread()
		return s
	}
	if s.budget != nil {
		s.budget.placeUnder(parent.budget)
	} else {
		s.budget = parent.budget
	}
	parent.link(&s.self)
	s.self.register(born)
	return s
}

func (s *scope) missing() bool { return s == &noScope }

// Handle returns the handle of s as an entry: to move it, or to depend on it.
func (s *Scope) Handle() Handle {
	in := s.inner()
	if in.missing() {
		return Handle{}
	}
	return Handle{at: unsafe.Pointer(&in.self)}
}

// Path returns the names of the scopes from the root down to s, joined by "/".
func (s *Scope) Path() string {
	in := s.inner()
	if in.missing() {
		return ""
	}
	return in.self.path()
}

// Run calls fn with a new child scope, and closes the child however fn ends:
// by returning, panicking or calling runtime.Goexit. It returns fn's error
// followed by any from closing. If s is closed, fn is not called.
func (s *Scope) Run(name string, fn func(*Scope) error, opts ...ScopeOption) error {
	_, err := s.inner().enter("run", name, fn, opts, false)
	return err
}

// Build is like [Scope.Run], but if fn returns nil the child stays open, owned
// by s, and is returned. It is the way to write a constructor of several
// steps: one that fails or panics leaves nothing behind.
func (s *Scope) Build(name string, fn func(*Scope) error, opts ...ScopeOption) (*Scope, error) {
	return s.inner().enter("build", name, fn, opts, true)
}

func (s *scope) enter(op, name string, fn func(*Scope) error, opts []ScopeOption, keep bool) (*Scope, error) {
	if s.missing() {
		return nil, errs.Op(op, name, errs.ErrNoScope)
	}
	if fn == nil {
		return nil, errs.Op(op, s.pathTo(name), errs.ErrNilFunc)
	}
	child := newScope(s, name, opts, keep)
	if child.isSealed() {
		return nil, errs.Op(op, child.Path(), child.closedError())
	}
	err := child.call(fn)
	if keep && err == nil {
		if !child.isSealed() {
			return &child.Scope, nil
		}
		err = errs.Op(op, child.Path(), child.closedError())
	}
	return nil, multierr.Append(err, child.Handle().close(err, nil))
}

// call returns fn(s), and closes s if fn does not return.
func (s *scope) call(fn func(*Scope) error) error {
	returned := false
	defer func() {
		if !returned {
			s.closeUnwinding(recover(), nil)
		}
	}()
	err := fn(&s.Scope)
	returned = true
	return err
}

// closeUnwinding closes s during a panic or a Goexit, which then carries on.
func (s *scope) closeUnwinding(recovered any, into *error) {
	if recovered != nil {
		// Deferred, so that it also outranks a later panic in a release.
		defer panic(recovered)
	}
	_ = s.Handle().close(unwindError(recovered), into) // nobody is left to return it to
}

// Close releases everything that s owns, newest first, and returns when all of
// it is gone. Every release runs, whatever the others do. Errors are combined,
// each naming its path, and the first panic is raised again at the end. A
// second Close waits for the first and returns nil.
//
// When Close is deferred and runs because of a panic, that panic is the cause
// of [Scope.Context].
func (s *Scope) Close() error {
	in := s.inner()
	if recovered := recover(); recovered != nil {
		in.closeUnwinding(recovered, nil)
	}
	return in.Handle().close(nil, nil)
}

// CloseInto closes s and appends any error to *err, after the one already
// there, which becomes the cause of [Scope.Context]. It is meant for defer:
//
//	func train() (err error) {
//		scope := lifecycle.NewScope("train")
//		defer scope.CloseInto(&err)
func (s *Scope) CloseInto(err *error) {
	in := s.inner()
	if recovered := recover(); recovered != nil {
		in.closeUnwinding(recovered, err)
	}
	var cause error
	if err != nil {
		cause = *err
	}
	_ = in.Handle().close(cause, err) // already appended to *err
}

// Context returns a context that ends when s starts to close; for a child,
// that is when its turn comes. [context.Cause] then gives the error or panic
// that led to the close, as [Scope.Run], [Scope.Build], [Scope.CloseInto] or a
// deferred [Scope.Close] saw it, here or in the ancestor that is closing. After
// an ordinary close the cause is exactly [ErrClosed].
func (s *Scope) Context() context.Context {
	in := s.inner()
	if in.missing() {
		return in.Child("").Context()
	}
	in.mu.Lock()
	x := in.extras()
	if x.closing == nil {
		x.closing = &wait.Event{Parent: in.place().Context()}
	}
	if in.sealed {
		x.endContext()
	}
	in.mu.Unlock()
	return x.closing.Context()
}

func (x *scopeExtras) endContext() { x.closing.SetCause(cmp.Or(x.cause, ErrClosed)) }

// seal makes s refuse new entries, and ends its context. The first cause stays.
func (s *scope) seal(cause error, by origin.Stack) {
	s.mu.Lock()
	first := !s.sealed
	if first {
		s.sealed, s.closedBy = true, cmp.Or(s.closedBy, by)
	}
	if first && cause != nil {
		s.extras().cause = cause
	}
	x := s.more
	notify := first && x != nil && x.closing != nil
	s.mu.Unlock()
	if notify {
		x.endContext()
	}
}

func (s *scope) isSealed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sealed
}

// isWithin reports whether s is other, or one of its descendants.
func (s *scope) isWithin(other *scope) bool {
	for s != nil && s != other {
		s = s.self.parent()
	}
	return s != nil
}

func (s *scope) pathTo(name string) string {
	if s.missing() {
		return name
	}
	return s.Path() + "/" + name
}
