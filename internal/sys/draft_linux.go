//go:build !tenure_posix

package sys

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openUnnamed makes a file that has no name yet. If it cannot be done there, the error is EOPNOTSUPP.
func openUnnamed(dir string, perm fs.FileMode) (int, error) {
	if unix.Access("/proc/self/fd", unix.F_OK) != nil {
		return -1, unix.EOPNOTSUPP
	}
	fd, err := Open(dir, os.O_RDWR|unix.O_TMPFILE, perm)
	if errors.Is(err, unix.EISDIR) {
		return -1, unix.EOPNOTSUPP
	}
	return fd, err
}

func linkUnnamed(fd int, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(fd), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func dupOver(from, to int) error {
	return Call("dup3", func() error { return unix.Dup3(from, to, unix.O_CLOEXEC) })
}

func syncFolder(fd int) error { return Call("fsync", func() error { return unix.Fsync(fd) }) }
