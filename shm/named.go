package shm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
)

// A named segment is a file in shmDir that holds the elements and nothing else,
// as C and Python expect. Two things outside its data say whose it is: the sticky
// bit marks it as made here, and its creator holds a lock on it for life.
const (
	shmDir    = "/dev/shm/"
	namedPerm = 0o1600
)

func namedPath(name string) (string, error) {
	name = strings.TrimLeft(name, "/") // as shm_open does
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\x00") {
		return "", fmt.Errorf(`%q is not a segment name; use 1 to 255 bytes with "/" only at the start`, name)
	}
	return shmDir + name, nil
}

// CreateNamed makes a zeroed array that other processes of the same user open by
// name: with [OpenNamed], C's shm_open or Python's SharedMemory. The segment holds
// only the elements, so they must know the type and shape. If the name exists,
// the error matches [fs.ErrExist].
//
// The name appears once the array is ready. Closing the array, which belongs to
// s, removes the name if it still means this segment. If the process is killed
// the name stays: see [RemoveStale].
func CreateNamed[T any](s *lifecycle.Scope, name string, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig(strings.TrimPrefix(name, "/"), opts)
	a := &Array[T]{name: c.label}
	path, nameErr := namedPath(name)
	size, err := a.setShape(shape)
	if err := cmp.Or(nameErr, err, c.validate(true)); err != nil {
		return nil, a.fail("create", err)
	}
	d := draft{path: path, remedy: "use OpenNamed or another name, or RemoveStale if its owner was killed"}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{Bytes: int64(size)},
		open: func(g *segment.Segment) (int, error) {
			if err := d.begin(g, namedPerm, size, c.sparse); err != nil {
				return 0, err
			}
			return 0, sys.Claim(g.FD)
		},
		finish: func(g *segment.Segment) error { return a.fail("create", d.publish(g)) },
		leave: func(g *segment.Segment) error {
			if d.published {
				return sys.RemoveOpen(path, g.FD)
			}
			return d.file.Discard()
		},
	}))
}

// OpenNamed maps a segment that [CreateNamed], C or Python has made. Its size
// must be that of the shape, or that rounded up to a page. The array belongs to
// s, and closing it never removes the name.
func OpenNamed[T any](s *lifecycle.Scope, name string, shape Shape, opts ...Option) (*Array[T], error) {
	c := newConfig(strings.TrimPrefix(name, "/"), opts)
	a := &Array[T]{name: c.label}
	path, nameErr := namedPath(name)
	size, err := a.setShape(shape)
	if err := cmp.Or(nameErr, err, c.validate(false)); err != nil {
		return nil, a.fail("open", err)
	}
	return a.orNil(a.acquire(s, &c, source{
		cost: lifecycle.Usage{Bytes: int64(size)},
		open: func(g *segment.Segment) (int, error) {
			have, err := openExisting(g, path)
			if err != nil {
				return 0, err
			}
			return 0, a.mapWhole(g, have, size)
		},
	}))
}

// StaleNames lists the names that start with prefix, and that [CreateNamed] made
// in a process that has since died. It never lists a segment whose creator lives,
// one made by other software, or one that this user cannot write.
func StaleNames(prefix string) ([]string, error) {
	return eachMarked(prefix, func(_ string, fd int) (bool, error) {
		claimed, err := sys.IsClaimed(fd)
		return !claimed, err
	})
}

// RemoveStale removes what [StaleNames] would list, and returns those names.
// Processes that have them mapped keep their memory.
func RemoveStale(prefix string) ([]string, error) {
	return eachMarked(prefix, func(path string, fd int) (bool, error) {
		// With the lock ours, no other caller can remove this name, and so no
		// new owner can take it, between the check and the removal.
		if err := sys.Claim(fd); errors.Is(err, syscall.EAGAIN) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		return true, sys.RemoveOpen(path, fd)
	})
}

func eachMarked(prefix string, stale func(path string, fd int) (bool, error)) (names []string, errs error) {
	entries, errs := os.ReadDir(shmDir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), strings.TrimPrefix(prefix, "/")) {
			continue
		}
		if info, err := e.Info(); err != nil || !info.Mode().IsRegular() || info.Mode()&fs.ModeSticky == 0 {
			continue
		}
		path := shmDir + e.Name()
		fd, err := sys.Open(path, os.O_RDWR, 0)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		found := false
		if err == nil {
			var st sys.Stat
			if st, err = sys.Fstat(fd); err == nil && st.Sticky { // the name may have changed hands
				found, err = stale(path, fd)
			}
			err = multierr.Append(err, sys.Close(fd))
		}
		if err != nil {
			errs = multierr.Append(errs, &fs.PathError{Op: "check", Path: path, Err: err})
		} else if found {
			names = append(names, e.Name())
		}
	}
	return names, errs
}
