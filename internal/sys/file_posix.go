//go:build darwin || (linux && tenure_posix)

package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Socketpair returns two connected Unix stream sockets.
func Socketpair() (a, b int, err error) {
	var pair [2]int
	err = Call("socketpair", func() (err error) {
		// No child may start between the making of the sockets and their marking.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		if pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0); err == nil {
			unix.CloseOnExec(pair[0])
			unix.CloseOnExec(pair[1])
		}
		return err
	})
	return pair[0], pair[1], err
}

// Memfd returns an empty file with no name, which can be read, written and resized as the memory of
// NewMemory cannot. It lives in the temporary folder, so it suits small messages.
func Memfd(string) (int, error) {
	path := tempBeside(filepath.Join(os.TempDir(), "memfd"))
	fd, err := Open(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return -1, err
	}
	if err := released("unlink", unix.Unlink(path)); err != nil {
		_ = unix.Close(fd) // Nothing has been written through it.
		return -1, err
	}
	return fd, nil
}

// Allocate reserves space for length bytes after offset, which is the file's size, and extends the
// file to cover them. On a file system that cannot reserve, the error matches errors.ErrUnsupported.
func Allocate(fd int, offset, length int64) error {
	if length == 0 {
		return nil
	}
	err := Call("fcntl (F_PREALLOCATE)", func() error { return preallocate(fd, length) })
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	} else if err != nil {
		return err
	}
	return Truncate(fd, offset+length)
}

// Fsync waits until a file's data is on disk.
func Fsync(fd int) error { return Call("fcntl (F_FULLFSYNC)", func() error { return fullSync(fd) }) }

func syncFolder(fd int) error { return Fsync(fd) }

func keepsFilesInMemory(*unix.Statfs_t) bool { return false }

func openUnnamed(string, fs.FileMode) (int, error) { return -1, unix.EOPNOTSUPP }

func linkUnnamed(int, string) error { return unix.EOPNOTSUPP }

func dupOver(from, to int) error {
	return Call("dup2", func() error {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		err := unix.Dup2(from, to)
		unix.CloseOnExec(to)
		return err
	})
}

// Reopen returns another descriptor of the file of fd, with the access that flag gives. It can only
// be a Dup here, so if fd has more access than that, the error matches errors.ErrUnsupported.
func Reopen(fd int, flag int) (int, error) {
	if flag != accessOf(fd) {
		return -1, fmt.Errorf("%w: macOS cannot make a read-only descriptor from a writable one", errors.ErrUnsupported)
	}
	return Dup(fd)
}

func isSealedAgainstWriting(int) bool { return false }
