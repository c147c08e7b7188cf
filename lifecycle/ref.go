package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// A Ref guards a value that must not be used once it is released, such as a C
// pointer. The value is reached through [Ref.Use] or [Ref.Borrow], which hold
// off the release. A Ref is safe for concurrent use, and a nil or zero Ref
// acts as a closed one.
type Ref[T any] struct {
	gate    gate
	value   T
	release func(T) error
}

// guarded is a Ref of any type, as its entry sees it.
type guarded interface {
	users() *gate
	held() any
	drop() // forgets the value unreleased, for an owner that is not the last
}

// refTarget is a Ref whose Close is the release itself.
type refTarget[T any] Ref[T]

func (r *refTarget[T]) users() *gate { return &r.gate }
func (r *refTarget[T]) held() any    { return r.value }

func (r *refTarget[T]) drop() {
	var zero T
	r.value, r.release = zero, nil
}

func (r *refTarget[T]) Close() error {
	value, release := r.value, r.release
	r.drop()
	return release(value)
}

func newRef[T any](v T, release func(T) error) *Ref[T] {
	r := &Ref[T]{value: v, release: release}
	r.gate.kind = kindRef
	r.gate.users.Store(gateOpen)
	return r
}

// Own hands v over to s, which calls release(v) exactly once. If s refuses it
// ([ErrClosed], [ErrLimit]), v is released before Own returns. Only when
// release is nil does v stay the caller's.
func Own[T any](s *Scope, name string, v T, release func(T) error, opts ...OwnOption) (*Ref[T], error) {
	if release == nil {
		return nil, errs.Op("add", s.pathTo(name), fmt.Errorf("release: %w", errs.ErrNilFunc))
	}
	r := newRef(v, release)
	if _, err := s.adopt(&r.gate.entry, name, (*refTarget[T])(r), opts); err != nil {
		return nil, err
	}
	return r, nil
}

// Acquire opens a resource and hands it to s in one step, and is the way for
// bindings to create things. It charges the limits first, so that open is not
// called for a resource that would be refused; runs open on the scope's thread;
// and meanwhile holds off the closing of s and of any dependency. If s began to
// close while open ran, the value is released and the error is [ErrClosed]; if it
// began while the thread was busy, open is not called.
//
// When open fails or panics, release is not called and nothing stays charged.
// An error that means a shortage in the kernel (EMFILE, ENOMEM, ENOSPC) comes
// back with the largest holders of what ran short.
func Acquire[T any](s *Scope, name string, open func() (T, error), release func(T) error, opts ...OwnOption) (*Ref[T], error) {
	if open == nil || release == nil {
		return nil, errs.Op("open", s.pathTo(name), fmt.Errorf("open or release: %w", errs.ErrNilFunc))
	}
	var zero T
	r := newRef(zero, release)
	if _, _, err := s.insert(&r.gate.entry, name, (*refTarget[T])(r), opts, true); err != nil {
		return nil, errs.Op("open", s.pathTo(name), err)
	}
	reserved := reservation{s, &r.gate.entry}
	returned := false
	defer func() {
		if !returned {
			_ = reserved.cancel() // The panic is the news.
		}
	}()
	var err error
	if s.thread == nil {
		r.value, err = open()
	} else {
		err = s.openOnThread(opts, func() (err error) { r.value, err = open(); return err })
	}
	returned = true
	if err != nil {
		late := reserved.cancel()
		return nil, multierr.Append(errs.Op("open", s.pathTo(name), s.explainShortage(err)), late)
	}
	if _, err := reserved.commit("open"); err != nil {
		return nil, err
	}
	return r, nil
}

// openOnThread runs open on the thread of s, which the caller's reservation keeps alive.
func (s *Scope) openOnThread(opts []OwnOption, open func() error) error {
	exits := wait.Exits{Owners: [2]wait.Owner{s}}
	for i := range opts {
		if opts[i].giveUp != nil {
			exits.Context = opts[i].giveUp
		}
	}
	ran, err := s.thread.Do(exits, open)
	if !ran && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("waiting for its thread: %w", context.Cause(exits.Context))
	}
	return err
}

// OwnFD hands a raw file descriptor over to s, and counts it as one of FDs. As
// with [Own], a refused descriptor is closed. On Windows fd is a handle.
func OwnFD(s *Scope, name string, fd int) (*Ref[int], error) {
	if fd < 0 {
		return nil, errs.Op("add", s.pathTo(name),
			fmt.Errorf("%w %d; check the result of the call that opened it", syscall.EBADF, fd))
	}
	r, err := Own(s, name, fd, sys.Close, Cost(Usage{FDs: 1}))
	if err == nil {
		r.Handle().SetBacking(Backing{FDs: []int{fd}})
	}
	return r, err
}

var errNilUse = fmt.Errorf("use: %w", errs.ErrNilFunc)

// Use calls fn with the value, on the caller's goroutine, and returns fn's
// error. The value is not released while fn runs. Calls may overlap and nest,
// and do not allocate. Once it is the entry's turn to close, Use returns
// [ErrClosed] without calling fn.
//
// fn must not close r, a scope above it or a dependency: that would wait for fn.
func (r *Ref[T]) Use(fn func(T) error) error {
	if fn == nil {
		return errNilUse
	}
	if r == nil || !r.gate.enter() {
		return r.refuse()
	}
	defer r.gate.leave()
	return fn(r.value)
}

// refuse turns away a caller who has found the gate shut.
func (r *Ref[T]) refuse() error {
	if r != nil {
		r.gate.leave()
	}
	return r.closed()
}

func (r *Ref[T]) closed() error {
	if r.Handle().e == nil {
		return errs.Op("use", "(nil or zero Ref)", ErrClosed)
	}
	return errs.Op("use", r.gate.path(), ErrClosed)
}

// A Loan is a value that cannot be released until [Loan.Return] is called. It
// belongs to one goroutine and must not be copied. While tracing is on, a loan and
// its copies are returned only once between them; with tracing off, returning a
// copy as well can free the value under another user.
type Loan[T any] struct {
	Value T
	pass  pass
}

// Borrow is [Ref.Use] without a closure, for a call that takes many handles:
//
//	model, err := modelRef.Borrow()
//	if err != nil {
//		return err
//	}
//	defer model.Return()
//
// A loan that is never returned blocks Close for ever.
func (r *Ref[T]) Borrow() (Loan[T], error) {
	if r == nil || !r.gate.enter() {
		return Loan[T]{}, r.refuse()
	}
	return Loan[T]{r.value, newPass(&r.gate)}, nil
}

// Return ends the loan and clears its Value. It does nothing a second time, or
// on the zero Loan.
func (l *Loan[T]) Return() {
	if l != nil && l.pass.gate != nil {
		p := l.pass
		*l = Loan[T]{}
		p.giveUp()
	}
}

// Share makes s a second owner of the value, which is released when the last
// owner closes. The new Ref is the newest entry of s, and has the dependencies
// and the [Interrupt] function of r. s must be on the same thread as r. On
// error nothing changes.
func (r *Ref[T]) Share(s *Scope) (*Ref[T], error) {
	if r.Handle().e == nil {
		return nil, r.closed()
	}
	var zero T
	twin := newRef(zero, nil)
	twin.gate.name, twin.gate.target = r.gate.name, (*refTarget[T])(twin)
	twin.gate.madeOutside = r.gate.madeOutside
	err := share(r.Handle(), &twin.gate.entry, s, func() { twin.value, twin.release = r.value, r.release })
	if err != nil {
		return nil, errs.Op("share", r.gate.path(), err)
	}
	return twin, nil
}

// Close ends this owner's hold ahead of its scope, as [Handle.Close] does.
func (r *Ref[T]) Close() error { return r.Handle().Close() }

// Handle returns the handle of r's entry.
func (r *Ref[T]) Handle() Handle {
	if r == nil || r.gate.target == nil {
		return Handle{}
	}
	return Handle{e: &r.gate.entry}
}
