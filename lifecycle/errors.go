package lifecycle

import (
	"errors"

	"github.com/tenure/tenure/internal/errs"
)

var (
	// ErrClosed means that a scope or resource is closed, or has begun to
	// close. It also matches [io/fs.ErrClosed]. While tracing, the text of the
	// error goes on to say who closed it.
	ErrClosed error = errs.ErrClosed

	// ErrLimit means that a resource does not fit within a [Limit], or within
	// a fixed capacity such as a store's.
	ErrLimit = errors.New("limit exceeded")

	// ErrBusy means that [Scope.Shutdown] gave up waiting, in which case it comes
	// together with the context's error. A Close on a scope's thread returns it
	// if a user is in the way while an earlier call needs that thread back.
	ErrBusy = errors.New("still busy")
)

var (
	errNoHandle = errors.New("the Handle is zero; use the one that Add, Defer or a Handle method returned")
	errGoexit   = errors.New("the function called runtime.Goexit")
	errCycle    = errors.New("that would make a dependency cycle, in which each must close before the other; remove one dependency")
	errThread   = errors.New("the two scopes are not on the same thread; keep a resource within the OnThread scope that opened it")
)

// Verbatim marks an error that an open or release function returns, so that the caller of
// [Acquire] or of Close gets err itself, with no path before it. It is for a binding whose users
// compare its errors, or their text. It returns nil for nil.
func Verbatim(err error) error {
	if err == nil {
		return nil
	}
	return verbatim{err}
}

type verbatim struct{ error }

func (v verbatim) Unwrap() error { return v.error }

// callError gives the path to an error of an open or release function, or else takes off the mark of
// Verbatim. An error that has been wrapped since it was marked is no longer the library's own.
func callError(op, path string, err error) error {
	if v, marked := err.(verbatim); marked { //nolint:errorlint // See above.
		return v.error
	}
	return errs.Op(op, path, err)
}

// unwindError describes why a function did not return, given what recover said.
func unwindError(recovered any) error {
	if recovered == nil {
		return errGoexit
	}
	return &errs.Panic{Value: recovered}
}
