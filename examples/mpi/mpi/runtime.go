//go:build mpi

// Package mpi binds part of MPI: the runtime, communicators, datatypes, files and
// non-blocking requests.
//
// Everything lives under one OnThread scope, so MPI sees a single thread whichever
// goroutine calls, and ThreadBound has tests catch a call that goes astray. Scopes close newest first, so ranks that make the same objects
// free them in the same order, as collective calls demand. A scope that closes
// because of an error or a panic aborts the job instead: the other ranks would
// never join the call.
package mpi

/*
#cgo pkg-config: ompi-c
#include <mpi.h>

// These are macros that cgo cannot read.
static MPI_Comm world(void) { return MPI_COMM_WORLD; }
static MPI_Errhandler errors_return(void) { return MPI_ERRORS_RETURN; }
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tenure/tenure/lifecycle"
)

func check(code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return errors.New(C.GoStringN(&text[0], length))
}

// abortIfFailing ends the whole job if s is closing for a reason of this rank's
// own. Every release that waits for other ranks calls it first.
func abortIfFailing(s *lifecycle.Scope) {
	// Exactly ErrClosed is an ordinary close. An error that wraps it is a failure.
	if cause := context.Cause(s.Context()); cause != nil && cause != lifecycle.ErrClosed { //nolint:errorlint // see above
		var rank C.int
		C.MPI_Comm_rank(C.world(), &rank)
		fmt.Fprintf(os.Stderr, "rank %d aborts the job: %v\n", rank, cause)
		C.MPI_Abort(C.world(), 1)
	}
}

// Run starts MPI, calls fn with its scope and the world, and finalises it after
// closing all that fn has made. MPI can start only once in a process.
func Run(parent *lifecycle.Scope, fn func(s *lifecycle.Scope, world *Comm) error) error {
	return parent.Run("mpi", func(s *lifecycle.Scope) error {
		runtime, err := lifecycle.Acquire(s, "runtime", func() (C.MPI_Comm, error) {
			var started, level C.int
			if C.MPI_Initialized(&started); started != 0 {
				return nil, errors.New("MPI has already been started in this process; call Run once")
			}
			if err := check(C.MPI_Init_thread(nil, nil, C.MPI_THREAD_FUNNELED, &level)); err != nil {
				return nil, err
			}
			return C.world(), check(C.MPI_Comm_set_errhandler(C.world(), C.errors_return()))
		}, func(C.MPI_Comm) error {
			abortIfFailing(s)
			return check(C.MPI_Finalize())
		}, lifecycle.ThreadBound())
		if err != nil {
			return err
		}
		world, err := newComm(s, runtime, runtime.Handle())
		if err != nil {
			return err
		}
		return fn(s, world)
	}, lifecycle.OnThread())
}

// A Comm is a communicator.
type Comm struct {
	Rank, Size int

	ref     *lifecycle.Ref[C.MPI_Comm]
	thread  *lifecycle.Scope
	runtime lifecycle.Handle
}

func newComm(s *lifecycle.Scope, ref *lifecycle.Ref[C.MPI_Comm], runtime lifecycle.Handle) (*Comm, error) {
	c := &Comm{ref: ref, thread: s, runtime: runtime}
	return c, call(s, ref, func(comm C.MPI_Comm) C.int {
		var rank, size C.int
		C.MPI_Comm_rank(comm, &rank)
		code := C.MPI_Comm_size(comm, &size)
		c.Rank, c.Size = int(rank), int(size)
		return code
	})
}

// call runs an MPI function on MPI's thread, with a handle that stays alive.
func call[T any](thread *lifecycle.Scope, ref *lifecycle.Ref[T], fn func(T) C.int) error {
	return thread.DoOnThread(func() error {
		return ref.Use(func(handle T) error { return check(fn(handle)) })
	})
}

// Dup returns a copy of c that belongs to s, a scope under the one that Run gave.
// Making and closing it are collective.
func (c *Comm) Dup(s *lifecycle.Scope) (*Comm, error) {
	ref, err := lifecycle.Acquire(s, "communicator", func() (C.MPI_Comm, error) {
		return lifecycle.Call(c.ref, func(comm C.MPI_Comm) (dup C.MPI_Comm, err error) {
			err = check(C.MPI_Comm_dup(comm, &dup))
			return dup, err
		})
	}, func(comm C.MPI_Comm) error {
		abortIfFailing(s)
		return check(C.MPI_Comm_free(&comm))
	}, lifecycle.DependsOn(c.runtime), lifecycle.ThreadBound())
	if err != nil {
		return nil, err
	}
	return newComm(s, ref, c.runtime)
}

// Barrier waits for every rank.
func (c *Comm) Barrier() error {
	return call(c.thread, c.ref, func(comm C.MPI_Comm) C.int { return C.MPI_Barrier(comm) })
}
