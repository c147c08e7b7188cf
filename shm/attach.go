package shm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

var errStored = errors.New("its pages belong to a store, which would reuse them under the other process; pass it to package worker, or make it without In")

// File returns a new descriptor of the array's memory, to put in the ExtraFiles
// of a command, which then calls [Attach] or mmap. The elements start at offset
// zero. The file belongs to s, and may be closed sooner. The only option that
// applies is [ReadOnly].
//
// The error matches [errors.ErrUnsupported] on Windows, and on macOS if a writable
// array is to become read-only.
func (a *Array[T]) File(s *lifecycle.Scope, opts ...Option) (*os.File, error) {
	if err := a.checkMade("share"); err != nil {
		return nil, err
	}
	if err := canPassDescriptors(); err != nil {
		return nil, a.fail("share", err)
	}
	if a.home == inFile {
		return nil, a.fail("share", errors.New("its file has a header; have the other process open the path, or use Send"))
	}
	var f *os.File
	_, err := lifecycle.Acquire(s, a.name+" descriptor", func() (_ *os.File, err error) {
		fd, err := a.reopen(newConfig("", opts).readOnly || !a.Writable())
		if err == nil {
			f = os.NewFile(uintptr(fd), a.name)
		} else if errors.Is(err, errors.ErrUnsupported) {
			err = fmt.Errorf("%w; hand on a writable one, and give ReadOnly to Attach", err)
		}
		return f, err
	}, func(f *os.File) error {
		if err := f.Close(); !errors.Is(err, fs.ErrClosed) {
			return err
		}
		return nil
	}, lifecycle.Cost(lifecycle.Usage{FDs: 1}))
	if err != nil {
		return nil, err
	}
	return f, nil
}

func canPassDescriptors() error {
	if err := sys.CanPassDescriptors(); err != nil {
		return fmt.Errorf("%w; share the array with CreateNamed or CreateFile", err)
	}
	return nil
}

// reopen returns a descriptor for another process. It is not a copy of ours,
// which would carry the lock that says a named segment's creator lives.
func (a *Array[T]) reopen(readOnly bool) (fd int, err error) {
	if a.home == inStore {
		return -1, errStored
	}
	err = a.ref().Use(func(b *segment.Block) (err error) {
		fd, err = sys.Reopen(b.Segment.FD, segment.AccessFlag(!readOnly))
		return err
	})
	return fd, err
}

// Attach maps the array whose descriptor is f, such as os.NewFile(3, "frames") in
// a child that inherited it. Its size must be that of the shape, or that rounded
// up to a page. It is read-only if f is. The array belongs to s, and f stays the
// caller's.
func Attach[T any](s *lifecycle.Scope, f *os.File, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig("array", opts)
	a := &Array[T]{name: c.label}
	size, err := a.setShape(shape)
	raw, fileErr := f.SyscallConn()
	if fileErr != nil {
		fileErr = fmt.Errorf("%w: there is no file; check the error from opening it", fileErr)
	}
	if err := cmp.Or(fileErr, err, c.validate(false)); err != nil {
		return nil, a.fail("attach", err)
	}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{Bytes: int64(size)},
		open: func(g *segment.Segment) (_ int, err error) {
			if raw.Control(func(fd uintptr) { g.FD, err = sys.Dup(int(fd)) }) != nil {
				return 0, fmt.Errorf("%w; attach it while it is open", fs.ErrClosed)
			}
			if err != nil {
				return 0, err
			}
			have, err := inspectForeign(g)
			if err != nil {
				return 0, err
			}
			return 0, a.mapWhole(g, have, size)
		},
	}))
}

// inspectForeign returns the size behind a descriptor that came from elsewhere.
func inspectForeign(g *segment.Segment) (size int64, err error) {
	st, err := vm.Mappable(g.FD)
	g.Writable = g.Writable && sys.IsWritable(g.FD)
	return st.Size, err
}

// mapWhole maps a segment that should hold this array alone.
func (a *Array[T]) mapWhole(g *segment.Segment, have int64, size int) error {
	if have != int64(size) && have != int64(sys.RoundUp(size)) {
		return fmt.Errorf("the segment has %d bytes, but shape %v of %T needs %d; use the type and shape that its creator did",
			have, a.shape, *new(T), size)
	}
	return g.Map(size)
}
