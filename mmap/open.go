package mmap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// Open maps the regular file at path, read-only unless [Writable] or
// [CopyOnWrite] is given. The mapping belongs to s. On error nothing is left.
func Open(s *lifecycle.Scope, path string, opts ...Option) (*Mapping, error) {
	m := &Mapping{name: path, fd: -1}
	if err := m.parse(opts); err != nil {
		return nil, m.fail("open", err)
	}
	return m.acquire(s, 0, func() (err error) {
		flag := os.O_RDONLY
		if m.writesFile() {
			flag = os.O_RDWR
		}
		if m.fd, err = sys.Open(path, flag, 0); err != nil {
			return err
		}
		return m.mapExisting(m.fd)
	})
}

// Map is [Open] for a file that is already open. f stays the caller's, and may
// be closed at once.
func Map(s *lifecycle.Scope, f *os.File, opts ...Option) (*Mapping, error) {
	if f == nil || *f == (os.File{}) {
		return nil, fmt.Errorf("map: %w: the file is nil; check the error from opening it", fs.ErrInvalid)
	}
	m := &Mapping{name: f.Name(), fd: -1}
	if err := m.parse(opts); err != nil {
		return nil, m.fail("map", err)
	}
	return m.acquire(s, 0, func() error {
		// Unlike f.Fd, this holds off f.Close and leaves f's blocking mode alone.
		raw, err := f.SyscallConn()
		if err != nil {
			return err
		}
		closed := raw.Control(func(fd uintptr) {
			err = m.mapExisting(int(fd))
			if err == nil && m.keepsFile() {
				m.fd, err = sys.Dup(int(fd))
			}
		})
		if closed != nil {
			return fmt.Errorf("%w; map it while it is open", fs.ErrClosed)
		}
		return err
	})
}

// Create makes a file of size zero bytes at path, and maps it writable. It never
// overwrites: if path exists, the error matches [fs.ErrExist]. The space is
// reserved, so a full disk is an error here and not a fault later.
//
// The mapping belongs to s, and the file outlives it. On error there is no file.
func Create(s *lifecycle.Scope, path string, size int64, opts ...Option) (*Mapping, error) {
	m := &Mapping{name: path, fd: -1}
	if err := m.parseNew(size, opts); err != nil {
		return nil, m.fail("create", err)
	}
	return m.acquire(s, size, func() (err error) {
		m.fd, err = sys.Open(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; remove it first, or use Open with Writable", err)
		}
		if err != nil {
			return err
		}
		st, err := sys.Fstat(m.fd)
		if err != nil {
			return multierr.Append(err, sys.RemoveOpen(path, m.fd))
		}
		m.unfinished = &st.ID
		if err := vm.Extend(m.fd, 0, size, m.sparse); err != nil {
			return err
		}
		return m.place(m.fd, size)
	})
}

// Anonymous maps size bytes of zeroed, private, writable memory, which belongs
// to s. More than the machine or the cgroup has available is an error, unless
// [Sparse] is given. Earlier mappings count in full, touched or not. For memory that other processes can see, use package shm.
func Anonymous(s *lifecycle.Scope, size int64, opts ...Option) (*Mapping, error) {
	m := &Mapping{name: "anonymous", fd: -1, anonymous: true}
	if err := m.parseNew(size, opts); err != nil {
		return nil, m.fail("map", err)
	}
	m.private = true
	return m.acquire(s, size, func() error {
		if m.promised() {
			if err := m.promise.Add(size); err != nil {
				return err
			}
		}
		return m.place(-1, size)
	})
}

// acquire hands m to s. open may stop anywhere: release undoes what it has done.
func (m *Mapping) acquire(s *lifecycle.Scope, knownSize int64, open func() error) (_ *Mapping, err error) {
	name := filepath.Base(m.name)
	m.ref, err = lifecycle.Acquire(s, name, func() (*Mapping, error) {
		err := open()
		if err == nil && !m.keepsFile() {
			err = m.closeFile()
		}
		if err != nil && name != m.name {
			err = fmt.Errorf("%s: %w", m.name, err)
		}
		if err != nil {
			return nil, multierr.Append(err, m.release())
		}
		return m, nil
	}, (*Mapping).release, lifecycle.Cost(m.cost(knownSize)))
	if err != nil {
		return nil, err
	}
	m.owner.Set(m.ref)
	if err := m.ref.Use(func(*Mapping) error { return m.finish(knownSize) }); err != nil {
		return nil, multierr.Append(err, m.Close())
	}
	return m, nil
}

func (m *Mapping) finish(knownSize int64) error {
	size := len(m.Bytes())
	if int64(size) != knownSize {
		if err := m.Handle().SetCost(m.cost(int64(size))); err != nil {
			return err
		}
	}
	if m.prefault {
		if err := vm.Prefault(m.pages(0, size), m.anonymous); err != nil {
			return m.fail("prefault", err)
		}
	}
	backing := lifecycle.Backing{Memory: m.whole}
	if m.fd >= 0 {
		backing.FDs = []int{m.fd}
	}
	m.Handle().SetBacking(backing)
	m.unfinished = nil
	return nil
}

func (m *Mapping) cost(size int64) lifecycle.Usage {
	if m.anonymous {
		return lifecycle.Usage{Mappings: 1, Bytes: size}
	}
	u := lifecycle.Usage{Mappings: 1, FileBytes: size}
	if m.keepsFile() {
		u.FDs = 1
	}
	return u
}

func (m *Mapping) mapExisting(fd int) error {
	st, err := vm.Mappable(fd)
	if err != nil {
		return err
	}
	if !m.ranged {
		return m.place(fd, st.Size)
	}
	if m.offset+m.length > st.Size {
		return fmt.Errorf("the range of %d bytes from offset %d goes past the end of the file, which has %d; map less, or extend the file first",
			m.length, m.offset, st.Size)
	}
	return m.place(fd, m.length)
}

// place makes the kernel's mapping, which starts at a page boundary.
func (m *Mapping) place(fd int, size int64) (err error) {
	reach, access := size, m.access()
	if m.growable {
		if fd >= 0 && !sys.GrowsInPlace {
			return fmt.Errorf("%w: Windows cannot lengthen the mapping of a file where it is; leave out Growable, and Create the file at its full size with Sparse", errors.ErrUnsupported)
		}
		if size > m.max {
			return fmt.Errorf("the size, %d, is above the %d given to Growable; raise that", size, m.max)
		}
		// All of it is mapped now, so growth is a change of access, which either
		// happens or does not.
		reach, access = m.max, sys.NoAccess
	}
	if reach > int64(sys.MaxSize) {
		return errors.New("the file is larger than can be addressed; map a Range of it")
	}
	if reach > 0 {
		m.lead = int(m.offset % int64(sys.PageSize))
	}
	mode := sys.Shared
	if m.private && m.sparse {
		mode = sys.Overcommitted
	} else if m.private {
		mode = sys.Private
	}
	if m.whole, err = vm.Map(fd, m.offset-int64(m.lead), m.lead+int(reach), access, mode); err != nil {
		return vm.Explain(err)
	}
	if m.growable {
		if err := m.expose(int(size)); err != nil {
			return vm.Explain(err)
		}
	}
	m.setLen(int(size))
	m.placePromise()
	return nil
}

// promised reports whether the mapping's memory has been checked against what is available.
func (m *Mapping) promised() bool { return m.anonymous && !m.sparse }

func (m *Mapping) placePromise() {
	if m.promised() {
		m.promise.Place(m.whole[:len(m.Bytes())])
	}
}

func (m *Mapping) closeFile() error {
	fd := m.fd
	m.fd = -1
	if fd < 0 {
		return nil
	}
	return sys.Close(fd)
}

func (m *Mapping) release() (err error) {
	m.data.Store(nil)
	if m.promised() {
		m.promise.End()
	}
	// The file is removed while something still keeps its number from being reused. That is the
	// descriptor if there is one, since Windows may refuse to remove a file that is mapped.
	if m.fd < 0 {
		err = m.removeUnfinished()
	}
	return multierr.Combine(err, quarantine.Retire(m.whole, m.owner.Ending()), m.removeUnfinished(), m.closeFile())
}

func (m *Mapping) removeUnfinished() error {
	id := m.unfinished
	m.unfinished = nil
	if id == nil {
		return nil
	}
	return sys.RemoveIfSame(m.name, *id)
}
