// Package mmap maps files and anonymous memory, each mapping owned by a
// [lifecycle.Scope].
//
// A mapping holds no descriptor, and an empty file maps to an empty slice.
// [Mapping.Bytes] is the fast way in. [Mapping.Use], [Mapping.ReadAt] and
// [Mapping.WriteAt] are the safe ways: they hold off Close, and return
// [ErrFault] where the process would otherwise die of a bus error.
//
// It needs Linux. Elsewhere it compiles, and returns [errors.ErrUnsupported].
package mmap

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// ErrFault means that mapped memory could not be reached: someone truncated the
// file, the disk under a sparse file is full, or a write met read-only memory.
// Only whole pages fault: the rest of a truncated file's last page reads as zeros.
var ErrFault = vm.ErrFault

// A Mapping is a range of mapped memory. Its methods may be called from any
// goroutine; ordering the accesses to its bytes is the caller's job, and the
// race detector does not see them.
type Mapping struct {
	ref  *lifecycle.Ref[*Mapping]
	data atomic.Pointer[[]byte] // nil once closed

	config
	name       string
	anonymous  bool
	whole      []byte      // the kernel's mapping
	lead       int         // bytes between the start of whole and the caller's offset
	fd         int         // -1 unless growable
	unfinished *sys.FileID // a file to remove, should Create fail

	growing sync.Mutex
}

var (
	_ io.ReaderAt = (*Mapping)(nil)
	_ io.WriterAt = (*Mapping)(nil)
)

func (m *Mapping) setLen(n int) {
	data := m.whole[m.lead : m.lead+n : m.lead+n]
	m.data.Store(&data)
}

// pages returns a range of the mapping, widened down to a page boundary.
func (m *Mapping) pages(offset, length int) []byte {
	if length == 0 {
		return nil
	}
	start := m.lead + offset
	return m.whole[start-start%sys.PageSize : start+length]
}

func (m *Mapping) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: m.name, Err: err}
}

// Bytes returns the mapped memory, or nil after Close. The slice is valid until
// Close, and nothing guards it: touching it later, or after the file has been
// truncated, crashes the program.
func (m *Mapping) Bytes() []byte {
	if m == nil {
		return nil
	}
	if data := m.data.Load(); data != nil {
		return *data
	}
	return nil
}

// Use calls fn with the mapped memory, and returns its error. Close waits for
// fn, and after Close the error is [lifecycle.ErrClosed]. If fn faults on this
// memory it is cut short, and the error is [ErrFault]. That covers Go code on
// the calling goroutine, not C and not goroutines that fn starts.
func (m *Mapping) Use(fn func([]byte) error) error {
	if m == nil {
		return fmt.Errorf("use: %w: the mapping is nil; check the error from making it", fs.ErrInvalid)
	}
	if fn == nil {
		return m.fail("use", errors.New("the function is nil; pass one"))
	}
	return m.ref.Use(func(*Mapping) error {
		return vm.Guard("use", m.name, m.whole[m.lead:], func() error { return fn(m.Bytes()) })
	})
}

// ReadAt implements [io.ReaderAt], as safely as [Mapping.Use].
func (m *Mapping) ReadAt(p []byte, off int64) (n int, err error) {
	err = m.Use(func(data []byte) error {
		if off < 0 {
			return m.fail("read", layout.CheckSize("offset", off))
		}
		if n = copy(p, data[min(off, int64(len(data))):]); n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

// WriteAt implements [io.WriterAt], as safely as [Mapping.Use]. It does not grow
// the mapping: a write that does not fit is an error, and writes nothing.
func (m *Mapping) WriteAt(p []byte, off int64) (n int, err error) {
	err = m.Use(func(data []byte) error {
		if !m.writable {
			return m.fail("write", fmt.Errorf("%w: the mapping is read-only; open it with Writable or CopyOnWrite", fs.ErrPermission))
		}
		if err := checkRange(off, int64(len(p)), len(data)); err != nil {
			return m.fail("write", err)
		}
		n = copy(data[off:], p)
		return nil
	})
	return n, err
}

func checkRange(offset, length int64, size int) error {
	if offset < 0 || length < 0 || length > int64(size)-offset {
		return fmt.Errorf("%d bytes at offset %d are outside the mapping; stay within its %d bytes", length, offset, size)
	}
	return nil
}

// View returns the mapped memory as a slice of T, valid for as long as
// [Mapping.Bytes] is. T must be free of pointers, and the mapping must be
// aligned for it and hold a whole number of them.
func View[T any](m *Mapping) (view []T, err error) {
	t := reflect.TypeFor[T]()
	if err := layout.PointerFree(t); err != nil {
		return nil, m.fail("view", err)
	}
	err = m.Use(func(data []byte) error {
		size := int(t.Size())
		switch {
		case size == 0 || len(data)%size != 0:
			return m.fail("view", fmt.Errorf("%d bytes are not a whole number of %v, which has %d; map a Range that is", len(data), t, size))
		case len(data) > 0 && uintptr(unsafe.Pointer(&data[0]))%uintptr(t.Align()) != 0:
			return m.fail("view", fmt.Errorf("offset %d is not aligned for %v; use a multiple of %d", m.offset, t, t.Align()))
		}
		view = layout.Cast[T](data, len(data)/size)
		return nil
	})
	return view, err
}

// Close unmaps the memory, once calls of [Mapping.Use] have ended. Changes stay
// in the file, but as with os.File they are safe from a power cut only after
// [Mapping.Flush].
func (m *Mapping) Close() error { return m.Handle().Close() }

// Handle returns the handle of the mapping's entry in its scope.
func (m *Mapping) Handle() lifecycle.Handle {
	if m == nil {
		return lifecycle.Handle{}
	}
	return m.ref.Handle()
}
