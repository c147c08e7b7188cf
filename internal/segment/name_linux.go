//go:build !tenure_posix

package segment

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/sys"
)

// A named segment is a file in shmDir that holds the elements and nothing else,
// as C and Python expect. Two things outside its data say whose it is: the sticky
// bit marks it as made here, and its creator holds a lock on it for life.
const (
	shmDir    = "/dev/shm/"
	namedPerm = 0o1600
)

// These are how many descriptors a Segment with a name holds, in its creator and in any other process.
const CreatorFDs, OpenerFDs = 1, 1

// A Name is that of a Segment which this process makes.
type Name struct{ draft Draft }

// Create gives g zeroed memory that is to have a name, and maps it. If the name is taken, the error of
// Create or of Publish matches fs.ErrExist.
func (n *Name) Create(g *Segment, name string, size int, sparse bool) error {
	n.draft.Path = shmDir + name
	if err := n.draft.Begin(g, namedPerm, size, sparse); err != nil {
		return err
	}
	return sys.Claim(g.FD)
}

// Publish makes the name appear.
func (n *Name) Publish(g *Segment) error { return n.draft.Publish(g) }

// Claims returns the descriptors that n holds besides its Segment's.
func (n *Name) Claims() []int { return nil }

// Remove undoes all or part of Create and Publish, before g is released. It spares a name that now means another segment.
func (n *Name) Remove(g *Segment) error {
	if n.draft.published {
		return sys.RemoveOpen(n.draft.Path, g.FD)
	}
	return n.draft.Discard()
}

// OpenNamed gives g the memory that has a name, and calls mapIt with its size, which should be want.
func (g *Segment) OpenNamed(name string, _ int, mapIt func(size int64) error) error {
	size, err := g.Open(shmDir + name)
	if err != nil {
		return err
	}
	return mapIt(size)
}

// StaleNames lists the names with a prefix whose creators have died.
func StaleNames(prefix string) ([]string, error) {
	return eachMarked(prefix, func(_ string, fd int) (bool, error) {
		claimed, err := sys.IsClaimed(fd)
		return !claimed, err
	})
}

// RemoveStale removes what StaleNames would list, and returns those names.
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
		if !strings.HasPrefix(e.Name(), prefix) {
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
