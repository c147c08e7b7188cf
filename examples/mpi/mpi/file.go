//go:build mpi

package mpi

/*
#include <mpi.h>
#include <stdint.h>

static int create(MPI_Comm comm, const char *path, MPI_File *file) {
	return MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL, file);
}
static int set_view(MPI_File file, MPI_Offset at, MPI_Datatype type) {
	return MPI_File_set_view(file, at, MPI_INT32_T, type, "native", MPI_INFO_NULL);
}
static int write_all(MPI_File file, const int32_t *values, int count) {
	return MPI_File_write_all(file, values, count, MPI_INT32_T, MPI_STATUS_IGNORE);
}
*/
import "C"

import (
	"path/filepath"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/scoped"
)

// A File is open on every rank of a communicator. All its methods are collective.
type File struct {
	ref    *lifecycle.Ref[C.MPI_File]
	thread *lifecycle.Scope
}

// Create makes a file that must not exist. It belongs to s.
func (c *Comm) Create(s *lifecycle.Scope, path string) (*File, error) {
	opening := s.Child("path")
	defer opening.Close() //nolint:errcheck // Freeing a string cannot fail.
	name, err := scoped.CString[C.char](opening, path)
	if err != nil {
		return nil, err
	}
	ref, err := lifecycle.Acquire(s, filepath.Base(path), func() (C.MPI_File, error) {
		return lifecycle.Call(c.ref, func(comm C.MPI_Comm) (f C.MPI_File, err error) {
			err = check(C.create(comm, name, &f))
			return f, err
		})
	}, func(f C.MPI_File) error {
		abortIfFailing(s)
		return check(C.MPI_File_close(&f))
	}, lifecycle.DependsOn(c.ref.Handle()), lifecycle.Cost(lifecycle.Usage{FDs: 1}), lifecycle.ThreadBound())
	if err != nil {
		return nil, err
	}
	return &File{ref, s}, nil
}

// SetView has this rank's writes land where t says, counting from a byte offset.
func (f *File) SetView(offset int64, t *Datatype) error {
	datatype, err := t.ref.Borrow()
	if err != nil {
		return err
	}
	defer datatype.Return()
	return call(f.thread, f.ref, func(file C.MPI_File) C.int { return C.set_view(file, C.MPI_Offset(offset), datatype.Value) })
}

// WriteAll writes this rank's values through the view.
func (f *File) WriteAll(values []int32) error {
	return call(f.thread, f.ref, func(file C.MPI_File) C.int {
		return C.write_all(file, (*C.int32_t)(unsafe.SliceData(values)), C.int(len(values)))
	})
}
