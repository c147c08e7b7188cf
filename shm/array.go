// Package shm provides typed N-dimensional arrays in shared memory, each owned
// by a [lifecycle.Scope].
//
// An array is anonymous by default, so nothing survives a crash. Its pages are
// reserved, so a shortage is an error at creation and never a bus error later.
// Its element type must be free of Go pointers. A [Store] makes arrays cheap: one
// descriptor for any number of them, and pages that are reused.
//
// Arrays reach other processes as arguments to package worker, by inherited
// descriptor ([Array.File], [Attach]), over a Unix socket ([Array.Send],
// [Receive]), by name ([CreateNamed], [OpenNamed]), or as a file that
// NumPy maps ([CreateFile], [OpenFile]). [Load] reads whatever NumPy has saved, and
// [Array.Save] writes a checkpoint.
//
// It works on Linux, macOS and Windows, with the differences that its functions state. Elsewhere
// it compiles, and returns [errors.ErrUnsupported].
package shm

import (
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// A Shape gives an array's length along each axis, slowest first. The empty
// Shape is that of a single element.
type Shape []int

// An Array is a row-major array of T in shared memory. Its methods may be called
// from any goroutine. Ordering the accesses to its elements is the caller's job,
// and the race detector does not see them.
type Array[T any] struct {
	block segment.Block
	name  string
	shape Shape
	data  []T
	home  home
	owner quarantine.Owner // It is set for an array in a store. Any other has its segment's.
}

// home is where an array's memory is.
type home int

const (
	alone   home = iota // all of a segment
	inFile              // after a header
	inStore             // among others; also an argument in a worker
)

func (a *Array[T]) fail(op string, err error) error { return errs.Op(op, a.name, err) }

// ref returns the guard of the array's memory, which is nil for a nil or zero array.
func (a *Array[T]) ref() *lifecycle.Ref[*segment.Block] {
	if a == nil {
		return nil
	}
	ref, _ := a.block.Ref.(*lifecycle.Ref[*segment.Block])
	return ref
}

// checkMade returns an error for a nil or zero array.
func (a *Array[T]) checkMade(op string) error {
	if a.ref() == nil {
		return errs.Unmade(op, "array", "shm.NewArray")
	}
	return nil
}

// Data returns all elements in row-major order, or nil after Close. The slice is
// valid until Close, and does not hold that off: see [Array.Use]. While tracing
// is on, as it is in tests, touching it later faults.
func (a *Array[T]) Data() []T {
	if a == nil || a.block.Closed.Load() {
		return nil
	}
	return a.data
}

// Shape returns a copy of the array's shape.
func (a *Array[T]) Shape() Shape {
	if a == nil {
		return nil
	}
	return slices.Clone(a.shape)
}

// Use calls fn with the elements, and returns its error. Close waits for fn, and
// after Close the error is [lifecycle.ErrClosed]. If fn faults on the array, by
// writing to a read-only one or because its file was truncated, the error is
// mmap.ErrFault.
func (a *Array[T]) Use(fn func([]T) error) error {
	if err := a.checkMade("use"); err != nil {
		return err
	}
	if fn == nil {
		return a.fail("use", errs.ErrNilFunc)
	}
	return a.ref().Use(func(b *segment.Block) error {
		return vm.Guard("use", a.name, b.Mem, func() error { return fn(a.data) })
	})
}

// View returns the elements whose leading indices are those given, without
// copying: of a three-dimensional array, View(i) is a plane and View(i, j) a
// row. It is valid for as long as [Array.Data] is.
func (a *Array[T]) View(index ...int) ([]T, error) {
	if err := a.checkMade("index"); err != nil {
		return nil, err
	}
	if a.block.Closed.Load() {
		return nil, a.fail("index", unexported.ClosedError(a.ref()))
	}
	if len(index) > len(a.shape) {
		return nil, a.wrongRank(index)
	}
	start, span := 0, len(a.data)
	for axis, i := range index {
		n := a.shape[axis]
		if i < 0 || i >= n {
			return nil, a.fail("index", fmt.Errorf("%d is out of range on axis %d of shape %v; it must be at least 0 and below %d", i, axis, a.shape, n))
		}
		span /= n
		start += i * span
	}
	return a.data[start : start+span : start+span], nil
}

func (a *Array[T]) wrongRank(index []int) error {
	return a.fail("index", fmt.Errorf("%d indices do not suit shape %v; give one for each axis", len(index), a.shape))
}

// At returns one element, as safely as [Array.Use]. In a loop, range over a
// [Array.View] instead.
func (a *Array[T]) At(index ...int) (v T, err error) {
	err = a.element(index, func(p *T) { v = *p })
	return v, err
}

// Set changes one element, as safely as [Array.Use].
func (a *Array[T]) Set(v T, index ...int) error {
	return a.element(index, func(p *T) { *p = v })
}

func (a *Array[T]) element(index []int, fn func(*T)) error {
	if err := a.checkMade("index"); err != nil {
		return err
	}
	if len(index) != len(a.shape) {
		return a.wrongRank(index)
	}
	return a.Use(func([]T) error {
		view, err := a.View(index...)
		if err == nil {
			fn(&view[0])
		}
		return err
	})
}

// Writable reports whether the array may be written through this process's
// mapping. Writing to one that may not crashes the program, except in Use or Set.
func (a *Array[T]) Writable() bool { return a.ref() != nil && a.block.Segment.Writable }

// Flush waits until an array in a file is on disk. Other processes that map the
// file see writes at once, without it.
func (a *Array[T]) Flush() error {
	if err := a.checkMade("flush"); err != nil {
		return err
	}
	return a.ref().Use(func(b *segment.Block) error {
		if len(b.Segment.Mem) == 0 || !b.Segment.Writable {
			return nil
		}
		return a.fail("flush", sys.Sync(b.Segment.Mem, b.Segment.FD))
	})
}

// Close frees the array, once calls of [Array.Use] and calls in workers that
// were given it have ended. By then no worker holds its memory. A process that
// attached it by other means keeps its own mapping. The deadline of a
// [lifecycle.Scope.Shutdown] cancels those calls in workers; Close does not.
func (a *Array[T]) Close() error { return a.Handle().Close() }

// Handle returns the handle of the array's entry in its scope.
func (a *Array[T]) Handle() lifecycle.Handle { return a.ref().Handle() }
