package mmap

import (
	"errors"
	"fmt"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// Grow makes a [Growable] mapping size bytes long. Addresses do not move, so
// earlier slices stay valid; call [Mapping.Bytes] again for the longer one. A
// writable file that is too short is extended with zeros, while any other
// mapping can only follow a file that has grown. On error nothing changes.
func (m *Mapping) Grow(size int64) error {
	if m.unmade() {
		return errUnmade("grow")
	}
	return m.ref.Use(func(*Mapping) error {
		m.growing.Lock()
		defer m.growing.Unlock()
		return m.fail("grow", m.grow(int64(len(m.Bytes())), size))
	})
}

func (m *Mapping) grow(from, to int64) error {
	switch {
	case !m.growable:
		return errors.New("the mapping has no room to grow into; make it with the Growable option")
	case to < from:
		return fmt.Errorf("the size %d is below the present %d; a mapping cannot shrink", to, from)
	case to > m.max:
		return fmt.Errorf("%w: the size %d is above the %d given to Growable; raise that", lifecycle.ErrLimit, to, m.max)
	case to == from:
		return nil
	}
	if err := m.Handle().SetCost(m.cost(to)); err != nil {
		return err
	}
	defer m.placePromise()
	if err := m.provide(from, to); err != nil {
		return multierr.Append(err, m.Handle().SetCost(m.cost(from)))
	}
	m.setLen(int(to))
	return nil
}

// expose gives access to the first size bytes.
func (m *Mapping) expose(size int) error {
	if size == 0 {
		return nil
	}
	return sys.Protect(m.pages(0, size), m.access())
}

// provide gives access to the new part, and sees to it that there is memory or file behind that.
func (m *Mapping) provide(from, to int64) error {
	// The check comes first, because on Windows giving access takes the memory.
	if m.promised() {
		if err := m.promise.Add(to - from); err != nil {
			return err
		}
	}
	// Extending the file comes last, because it is the step that others can see.
	// Access that is left over from a failure lies beyond every slice.
	if err := m.expose(int(to)); err != nil || m.anonymous {
		return err
	}
	st, err := sys.Fstat(m.fd)
	end := m.offset + to
	if err != nil || end <= st.Size {
		return err
	}
	if !m.writesFile() {
		return fmt.Errorf("the file has only %d bytes, and this mapping cannot extend it; open it with Writable", st.Size)
	}
	if err := vm.Extend(m.fd, st.Size, end, m.sparse); err != nil {
		return multierr.Append(err, sys.Truncate(m.fd, st.Size))
	}
	return nil
}
