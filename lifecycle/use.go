package lifecycle

import (
	"fmt"

	"github.com/tenure/tenure/internal/errs"
)

var errNilUse = fmt.Errorf("use: %w", errs.ErrNilFunc)

// Use calls fn with the value, on the caller's goroutine, and returns fn's
// error. The value is not released while fn runs. Calls may overlap and nest,
// and do not allocate. Once it is the entry's turn to close, Use returns
// [ErrClosed] without calling fn.
//
// fn must not keep the value, nor a view of its memory. It must not close r, a scope
// above it or a dependency: that would wait for fn, and while tracing it panics.
func (r *Ref[T]) Use(fn func(T) error) error {
	if fn == nil {
		return errNilUse
	}
	g := r.guard()
	if g.isPlain() {
		if g.enter() {
			defer g.leave()
			return fn(r.get())
		}
		g.leave()
	}
	return r.useAdmitted(fn)
}

// useAdmitted is Use for a gate that is not plain, or not open. It is a function of its
// own so that Use has a small frame and one deferred call.
func (r *Ref[T]) useAdmitted(fn func(T) error) error {
	p, err := r.guard().admit(&uses)
	if err != nil {
		return err
	}
	defer p.leave()
	return fn(r.get())
}

// Call is [Ref.Use] for a function that has a result.
func Call[T, R any](r *Ref[T], fn func(T) (R, error)) (result R, err error) {
	if fn == nil {
		return result, errNilUse
	}
	err = r.Use(func(v T) (err error) {
		result, err = fn(v)
		return err
	})
	return result, err
}

// Peek returns the value, or [ErrClosed], and does not hold off the release. It is for a library
// with one lock around all of its calls: if the release takes that lock too, the value is valid
// until the caller unlocks it. Anywhere else, and for a call that consumes the value or gives it a
// child, take [Ref.Use] or [Ref.Borrow]. See also [TryOwn].
func (r *Ref[T]) Peek() (v T, err error) {
	if g := r.guard(); g == nil || g.rare.Load() != nil || !g.isOpen() {
		if _, err := g.find(); err != nil {
			return v, err
		}
	}
	return r.get(), nil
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
	g := r.guard()
	if g.isPlain() {
		if g.enter() {
			return Loan[T]{r.get(), pass{gate: g}}, nil
		}
		g.leave()
	}
	p, err := g.admit(&loans)
	if err != nil {
		return Loan[T]{}, err
	}
	return Loan[T]{r.get(), p}, nil
}

// Return ends the loan and clears its Value. It does nothing a second time, or
// on the zero Loan.
func (l *Loan[T]) Return() {
	if l != nil && l.pass.gate != nil {
		p := l.pass
		*l = Loan[T]{}
		p.leave()
	}
}
