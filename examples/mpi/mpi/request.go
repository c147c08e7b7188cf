//go:build mpi

package mpi

/*
#include <mpi.h>

static MPI_Datatype int32_type(void) { return MPI_INT32_T; }
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

// A Datatype says which int32 values of a buffer or file take part.
type Datatype struct {
	ref  *lifecycle.Ref[C.MPI_Datatype]
	span int // from the first to just past the last
}

// Vector returns the type of count blocks of length values, which start stride
// apart. It belongs to s, and is freed before the runtime whatever s is.
func (c *Comm) Vector(s *lifecycle.Scope, count, length, stride int) (*Datatype, error) {
	const most = 1 << 15
	if min(count, length) < 1 || stride < length || max(count, stride) > most {
		return nil, fmt.Errorf("a vector of %d blocks of %d, %d apart: each must be from 1 to %d, and blocks must not overlap", count, length, stride, most)
	}
	ref, err := lifecycle.Acquire(s, "datatype", func() (t C.MPI_Datatype, err error) {
		if err := check(C.MPI_Type_vector(C.int(count), C.int(length), C.int(stride), C.int32_type(), &t)); err != nil {
			return t, err
		}
		if err = check(C.MPI_Type_commit(&t)); err != nil {
			C.MPI_Type_free(&t)
		}
		return t, err
	}, func(t C.MPI_Datatype) error { return check(C.MPI_Type_free(&t)) }, lifecycle.DependsOn(c.runtime))
	if err != nil {
		return nil, err
	}
	return &Datatype{ref, (count-1)*stride + length}, nil
}

// Close frees the type, after the requests that use it.
func (t *Datatype) Close() error { return t.ref.Close() }

// A Request is a transfer under way.
type Request struct{ ref *lifecycle.Ref[C.MPI_Request] }

// Wait completes the transfer, as closing its scope, its type or its buffer would.
func (r *Request) Wait() error { return r.ref.Close() }

// Send starts sending one t from buf. The request belongs to s. The buffer is off
// the Go heap, so MPI may keep a pointer to it.
func (c *Comm) Send(s *lifecycle.Scope, buf *mmap.Mapping, t *Datatype, to int) (*Request, error) {
	return c.start(s, "send", buf, t, func(p unsafe.Pointer, t C.MPI_Datatype, comm C.MPI_Comm, r *C.MPI_Request) C.int {
		return C.MPI_Isend(p, 1, t, C.int(to), 0, comm, r)
	})
}

// Receive is [Comm.Send] in the other direction.
func (c *Comm) Receive(s *lifecycle.Scope, buf *mmap.Mapping, t *Datatype, from int) (*Request, error) {
	return c.start(s, "receive", buf, t, func(p unsafe.Pointer, t C.MPI_Datatype, comm C.MPI_Comm, r *C.MPI_Request) C.int {
		return C.MPI_Irecv(p, 1, t, C.int(from), 0, comm, r)
	})
}

func (c *Comm) start(s *lifecycle.Scope, name string, buf *mmap.Mapping, t *Datatype,
	begin func(unsafe.Pointer, C.MPI_Datatype, C.MPI_Comm, *C.MPI_Request) C.int,
) (*Request, error) {
	ref, err := lifecycle.Acquire(s, name, func() (r C.MPI_Request, err error) {
		comm, commErr := c.ref.Borrow()
		defer comm.Return()
		datatype, typeErr := t.ref.Borrow()
		defer datatype.Return()
		if err := errors.Join(commErr, typeErr); err != nil {
			return r, err
		}
		mem := buf.Bytes() // DependsOn keeps it from closing
		if len(mem) < 4*t.span {
			return r, fmt.Errorf("the buffer has %d bytes, and the type spans %d; give a larger one", len(mem), 4*t.span)
		}
		err = check(begin(unsafe.Pointer(&mem[0]), datatype.Value, comm.Value, &r))
		return r, err
	}, func(r C.MPI_Request) error {
		abortIfFailing(s)
		var status C.MPI_Status
		return check(C.MPI_Wait(&r, &status))
	}, lifecycle.DependsOn(c.ref.Handle(), t.ref.Handle(), buf.Handle()))
	if err != nil {
		return nil, err
	}
	return &Request{ref}, nil
}
