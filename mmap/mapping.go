// Package mmap maps files and anonymous memory, each mapping owned by a
// [lifecycle.Scope].
//
// A mapping holds no descriptor, and an empty file maps to an empty slice.
// [Mapping.Bytes] is the fast way in. [Mapping.Use], [Mapping.ReadAt] and
// [Mapping.WriteAt] are the safe ways: they hold off Close, and return
// [ErrFault] where the process would otherwise die of a bus error.
//
// It works on Linux, macOS and Windows. Elsewhere it compiles, and returns
// [errors.ErrUnsupported]. On macOS and Windows a mapping that writes to its file does
// hold a descriptor, without which [Mapping.Flush] could not reach the disk.
package mmap

import (
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/quarantine"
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
//
// A nil or zero Mapping holds nothing: using it is an error that matches
// [fs.ErrInvalid], its Bytes are nil, and closing it does nothing.
type Mapping struct {
	ref  *lifecycle.Ref[*Mapping]
	data atomic.Pointer[[]byte] // It is nil once the mapping is closed.

	config
	owner      quarantine.Owner
	name       string
	anonymous  bool
	whole      []byte      // This is all that the kernel has mapped.
	lead       int         // So many bytes of whole lie before the caller's offset.
	fd         int         // It is -1 unless keepsFile.
	unfinished *sys.FileID // This file is removed should Create fail.

	promise vm.Promise // It is empty unless the mapping is anonymous.

	growing sync.Mutex // Grow holds it throughout.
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

// unmade reports whether m is nil, or did not come from a constructor.
func (m *Mapping) unmade() bool { return m == nil || m.ref == nil }

func errUnmade(op string) error {
	return errs.Unmade(op, "mapping", "mmap.Open, Map, Create or Anonymous")
}

func (m *Mapping) fail(op string, err error) error { return errs.Op(op, m.name, err) }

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
func (m *Mapping) Use(fn func([]byte) error) error { return m.use("use", fn) }

// use is Use for the method that op names.
func (m *Mapping) use(op string, fn func([]byte) error) error {
	if m.unmade() {
		return errUnmade(op)
	}
	if fn == nil {
		return m.fail(op, errs.ErrNilFunc)
	}
	return m.ref.Use(func(*Mapping) error {
		return vm.Guard("use", m.name, m.whole[m.lead:], func() error { return fn(m.Bytes()) })
	})
}

// ReadAt implements [io.ReaderAt], as safely as [Mapping.Use].
func (m *Mapping) ReadAt(p []byte, off int64) (n int, err error) {
	err = m.use("read", func(data []byte) error {
		if off < 0 {
			return m.fail("read", layout.CheckSize("offset", off))
		}
		n = copy(p, data[min(off, int64(len(data))):])
		if n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

// WriteAt implements [io.WriterAt], as safely as [Mapping.Use]. It does not grow
// the mapping: a write that does not fit is an error, and writes nothing.
func (m *Mapping) WriteAt(p []byte, off int64) (n int, err error) {
	err = m.use("write", func(data []byte) error {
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
	if m.unmade() {
		return nil, errUnmade("view")
	}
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
	if m.unmade() {
		return lifecycle.Handle{}
	}
	return m.ref.Handle()
}
