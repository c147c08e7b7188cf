package lifecycle

import (
	"errors"
	"fmt"
	"io/fs"
)

var (
	// ErrClosed means that a scope or resource is closed, or has begun to
	// close. It also matches [fs.ErrClosed].
	ErrClosed error = closedError{}

	// ErrLimit means that a resource does not fit within a [Limit], or within
	// a fixed capacity such as a store's.
	ErrLimit = errors.New("limit exceeded")

	// ErrBusy means that [Scope.Shutdown] gave up waiting. It comes together
	// with the context's error.
	ErrBusy = errors.New("still busy")
)

var (
	errNoScope  = errors.New("no scope was given; make one with lifecycle.NewScope")
	errNoHandle = errors.New("the Handle is zero; use the one that Add, Defer or a Handle method returned")
	errNilFunc  = errors.New("the function is nil; pass one")
	errGoexit   = errors.New("the function called runtime.Goexit")
	errCycle    = errors.New("that would make a dependency cycle, in which each must close before the other; remove one dependency")
	errThread   = errors.New("the two scopes are not on the same thread; keep a resource within the OnThread scope that opened it")
)

type closedError struct{}

func (closedError) Error() string        { return "already closed" }
func (closedError) Is(target error) bool { return target == fs.ErrClosed }

// opError gives an operation, a resource's path and the cause, once each.
func opError(op, path string, cause error) error {
	return &fs.PathError{Op: op, Path: path, Err: cause}
}

// panicError describes a recovered value. An error stays reachable by errors.Is.
func panicError(value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("panic: %w", err)
	}
	return fmt.Errorf("panic: %v", value)
}

// unwindError describes why a function did not return, given what recover said.
func unwindError(recovered any) error {
	if recovered == nil {
		return errGoexit
	}
	return panicError(recovered)
}
