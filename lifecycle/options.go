package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenure/tenure/internal/errs"
)

// A ScopeOption configures a new scope.
type ScopeOption interface{ applyScope(*Scope) }

type scopeOption func(*scope)

func (f scopeOption) applyScope(s *Scope) { f(s.inner()) }

// Limit caps the [Usage] of a scope with its descendants. A zero field is
// unlimited, and a negative one allows none. What does not fit is refused with
// [ErrLimit], in an error that names the scope, the limit and the largest
// holders.
func Limit(max Usage) ScopeOption {
	return scopeOption(func(s *scope) {
		s.budget = &budget{scope: s, max: max}
		s.budget.placeUnder(nil)
	})
}

// Unordered declares the scope's entries independent, so that they close at the
// same time, each on a goroutine of its own: 100 processes take one grace
// period. [DependsOn] still holds, and child scopes keep their own order.
func Unordered() ScopeOption {
	return scopeOption(func(s *scope) { s.flags |= flagUnordered })
}

// OnThread gives the scope an operating-system thread, shared with its
// children, on which every open and release runs, whoever asks for it. Use it
// for graphics and CUDA contexts, and any library that keeps state by thread.
// The thread ends with the scope. See also [Scope.DoOnThread] and
// [RunOnMainThread].
func OnThread() ScopeOption {
	return scopeOption(func(s *scope) {
		if s.flags&flagOwnsThread == 0 {
			s.startThread()
		}
	})
}

// Permanent marks a scope that is meant to last as long as the program, such as
// a binding's package-level default. The leak checker does not report the scope
// itself, but still reports entries that a test leaves in it.
func Permanent() ScopeOption {
	return scopeOption(func(s *scope) { s.flags |= flagPermanent })
}

// An OwnOption describes a resource as it is handed to a scope.
type OwnOption struct {
	// A value rather than a function, so that options cost no allocation.
	cost        Usage
	hasCost     bool
	needs       []Handle
	interrupt   func()
	nilFunc     bool
	threadBound bool
	giveUp      context.Context // is as in unexported.GiveUpOn
}

// Cost says what a resource weighs, for [Scope.Usage] and for limits. Every
// entry counts as at least one of Resources, and without Cost as nothing more.
func Cost(u Usage) OwnOption { return OwnOption{cost: u, hasCost: true} }

// DependsOn says that the resource needs each of hs: closing any of them, in
// any scope, closes this resource first. If one is already closing, the
// resource is refused with [ErrClosed]. See also [Handle.AddDependency].
func DependsOn(hs ...Handle) OwnOption { return OwnOption{needs: hs} }

// Interrupt gives a function that wakes whatever is blocked on the resource. It
// is called at most once, however many owners there are: when the resource's turn
// to close comes while a [Ref.Use] is under way, or when the context of
// [Scope.Shutdown] ends.
//
// It may run on any goroutine, also in an [OnThread] scope. After a deadline it
// may overlap the release that it is meant to unblock, but it never runs once
// the entry has closed. It should return promptly, and not wait for a Close.
func Interrupt(fn func()) OwnOption { return OwnOption{interrupt: fn, nilFunc: fn == nil} }

// ThreadBound says that a Ref may be used only on the thread of its [OnThread] scope, that is, inside
// [Scope.DoOnThread]. While tracing, a use from anywhere else is an error, and never reaches the value.
// A scope that has no thread refuses it.
func ThreadBound() OwnOption { return OwnOption{threadBound: true} }

// apply records the option in x, apart from its dependencies.
func (o *OwnOption) apply(s *scope, x *extras) error {
	switch {
	case o.threadBound && s.thread == nil:
		return errors.New("option ThreadBound: the scope has no thread; make it with lifecycle.OnThread")
	case o.nilFunc:
		return fmt.Errorf("option Interrupt: %w", errs.ErrNilFunc)
	case o.interrupt != nil:
		x.interrupt = &interrupter{fn: o.interrupt}
	case o.hasCost:
		x.cost = o.cost
		return o.cost.validate()
	}
	return nil
}
