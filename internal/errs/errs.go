// Package errs holds the errors that every package words alike.
package errs

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"syscall"
)

var (
	// ErrClosed is exported as lifecycle.ErrClosed.
	ErrClosed error = closedError{}

	// These answer a nil argument.
	ErrNoScope    = errors.New("no scope was given; make one with lifecycle.NewScope")
	ErrNilContext = errors.New("the context is nil; pass context.Background()")
	ErrNilFunc    = errors.New("the function is nil; pass one")
)

type closedError struct{}

func (closedError) Error() string        { return "already closed" }
func (closedError) Is(target error) bool { return target == fs.ErrClosed }

// Op gives an operation, a resource's path and the cause, once each. It returns
// nil if cause is nil.
func Op(op, path string, cause error) error {
	if cause == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: cause}
}

// Unmade is the error of a method whose receiver is nil or zero. what is such as
// "pool", and constructor such as "pool.New". It matches fs.ErrInvalid.
func Unmade(op, what, constructor string) error {
	return fmt.Errorf("%s: %w: the %s is nil or zero; make one with %s, and check its error", op, fs.ErrInvalid, what, constructor)
}

// A Panic is a recovered value as an error.
type Panic struct {
	Value any
	Stack []byte // is empty if the panic is going to be raised again
}

// Error gives the value, and then any stack.
func (p *Panic) Error() string {
	if len(p.Stack) == 0 {
		return fmt.Sprint("panic: ", p.Value)
	}
	return fmt.Sprintf("panic: %v\n%s", p.Value, p.Stack)
}

// Unwrap returns the value if it is an error, so that errors.Is reaches it.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// Catch, when it is deferred directly, stops a panic and stores it in *err as a
// *Panic with its stack.
func Catch(err *error) {
	if recovered := recover(); recovered != nil {
		*err = &Panic{recovered, debug.Stack()}
	}
}

// Killed is the signal that has ended a process of the library's own.
type Killed syscall.Signal

func (k Killed) Error() string {
	return fmt.Sprintf("killed by signal %d (%v)", int(k), syscall.Signal(k))
}
