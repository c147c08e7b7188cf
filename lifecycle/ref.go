package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

// A Ref guards a value that must not be used once it is released, such as a C
// pointer. The value is reached through [Ref.Use] or [Ref.Borrow], which hold
// off the release. A Ref is safe for concurrent use, and a nil or zero Ref
// acts as a closed one.
//
// Printing or comparing a Ref reads neither its value nor its scope. A Ref equals only itself.
type Ref[T any] struct {
	_ [0]*T // This keeps a Ref of one type from being converted to another.

	// These are constant, and are kept from reflection as in Scope.
	gate  unsafe.Pointer // is a *gate
	value unsafe.Pointer // is a *T
}

// guard returns the gate that r was made with, or nil for a nil or zero Ref.
func (r *Ref[T]) guard() *gate {
	if r == nil {
		return nil
	}
	return (*gate)(r.gate)
}

func (r *Ref[T]) get() T { return *(*T)(r.value) }

// An owned is a Ref that has an entry. It is the target of that entry, so its Close is the release itself.
type owned[T any] struct {
	ref     Ref[T]
	gate    gate
	value   T
	release func(T) error
}

// guarded is an owned of any type, as its entry sees it.
type guarded interface{ held() any }

func (o *owned[T]) held() any { return o.value }

// Close forgets the value only afterwards, since Peek may read it until the release has its lock.
func (o *owned[T]) Close() error {
	err := o.release(o.value)
	var zero T
	o.value, o.release = zero, nil
	return err
}

func newOwned[T any](v T, release func(T) error, opts []OwnOption) *owned[T] {
	o := &owned[T]{value: v, release: release}
	o.ref.gate, o.ref.value = unsafe.Pointer(&o.gate), unsafe.Pointer(&o.value)
	o.gate.kind = kindRef
	for i := range opts {
		if opts[i].threadBound && tracing.Enabled() {
			o.gate.extras().threadBound = true
		}
	}
	return o
}

// Own hands v over to s, which calls release(v) exactly once. If s refuses it
// ([ErrClosed], [ErrLimit]), v is released before Own returns. Only when
// release is nil does v stay the caller's.
func Own[T any](s *Scope, name string, v T, release func(T) error, opts ...OwnOption) (*Ref[T], error) {
	return own(s.inner(), name, v, release, opts, false)
}

// TryOwn is [Own], except that on any error v stays the caller's, and release has not been called. It is
// for a caller who holds a lock that release takes, as in a library with one lock around all of its calls.
func TryOwn[T any](s *Scope, name string, v T, release func(T) error, opts ...OwnOption) (*Ref[T], error) {
	return own(s.inner(), name, v, release, opts, true)
}

func own[T any](s *scope, name string, v T, release func(T) error, opts []OwnOption, callerKeeps bool) (*Ref[T], error) {
	if release == nil {
		return nil, errs.Op("add", s.pathTo(name), fmt.Errorf("release: %w", errs.ErrNilFunc))
	}
	o := newOwned(v, release, opts)
	if _, err := s.adopt(&o.gate.entry, name, o, opts, callerKeeps); err != nil {
		return nil, err
	}
	return &o.ref, nil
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
// back with the largest holders of what ran short. Any error of open has the path put before it,
// unless it is marked with [Verbatim].
func Acquire[T any](s *Scope, name string, open func() (T, error), release func(T) error, opts ...OwnOption) (*Ref[T], error) {
	in := s.inner()
	if open == nil || release == nil {
		return nil, errs.Op("open", in.pathTo(name), fmt.Errorf("open or release: %w", errs.ErrNilFunc))
	}
	var zero T
	r := newOwned(zero, release, opts)
	if _, _, err := in.insert(&r.gate.entry, name, r, opts, true); err != nil {
		return nil, errs.Op("open", in.pathTo(name), err)
	}
	reserved := reservation{in, &r.gate.entry}
	returned := false
	defer func() {
		if !returned {
			_ = reserved.cancel() // The panic is the news.
		}
	}()
	var err error
	if in.thread == nil {
		r.value, err = open()
	} else {
		err = in.openOnThread(opts, func() (err error) { r.value, err = open(); return err })
	}
	returned = true
	if err != nil {
		late := reserved.cancel()
		return nil, multierr.Append(callError("open", in.pathTo(name), in.explainShortage(err)), late)
	}
	if _, err := reserved.commit("open", false); err != nil {
		return nil, err
	}
	return &r.ref, nil
}

// openOnThread runs open on the thread of s, which the caller's reservation keeps alive.
func (s *scope) openOnThread(opts []OwnOption, open func() error) error {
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
		return nil, errs.Op("add", s.inner().pathTo(name),
			fmt.Errorf("%w %d; check the result of the call that opened it", syscall.EBADF, fd))
	}
	r, err := Own(s, name, fd, sys.Close, Cost(Usage{FDs: 1}))
	if err == nil {
		r.Handle().SetBacking(Backing{FDs: []int{fd}})
	}
	return r, err
}

// Share makes s a second owner of the value, which is released when the last
// owner closes. The new Ref is the newest entry of s, and has the dependencies
// and the [Interrupt] function of r. s must be on the same thread as r. On
// error nothing changes.
func (r *Ref[T]) Share(s *Scope) (*Ref[T], error) {
	h := r.Handle()
	if h.at == nil {
		return nil, errNoRef
	}
	var zero T
	e, twin := h.entry(), newOwned(zero, nil, nil)
	twin.gate.name, twin.gate.target, twin.gate.madeOutside = e.name, twin, e.madeOutside
	if x := e.gate().rare.Load(); x != nil && x.threadBound {
		twin.gate.extras().threadBound = true
	}
	err := share(h, &twin.gate.entry, s.inner(), func() {
		original := e.target.(*owned[T])
		twin.value, twin.release = original.value, original.release
	})
	if err != nil {
		return nil, h.fail("share", err)
	}
	return &twin.ref, nil
}

// Close ends this owner's hold ahead of its scope, as [Handle.Close] does.
func (r *Ref[T]) Close() error { return r.Handle().Close() }

// Handle returns the handle of r's entry. That of a [Part] is good only to depend on.
func (r *Ref[T]) Handle() Handle {
	g := r.guard()
	if g == nil {
		return Handle{}
	}
	if o, ok := g.target.(*owned[T]); ok && r.value == o.ref.value && g.current() == g {
		return g.lifelong()
	}
	return Handle{g.current().lifelong().at, borrowedGen}
}
