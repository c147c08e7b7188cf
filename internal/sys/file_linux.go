//go:build !tenure_posix

package sys

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Socketpair returns two connected Unix stream sockets.
func Socketpair() (a, b int, err error) {
	var pair [2]int
	err = Call("socketpair", func() (err error) {
		pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		return err
	})
	return pair[0], pair[1], err
}

// Memfd returns an empty file that lives in memory and can be sealed.
func Memfd(name string) (int, error) {
	return newFD("memfd_create", func() (int, error) {
		return unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	})
}

// SealSize stops anyone from changing the size of a Memfd, or adding seals.
func SealSize(fd int) error {
	return Call("fcntl", func() error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
		return err
	})
}

// Allocate reserves space for a range of a file, and extends the file to cover
// it. On a file system that cannot reserve, such as NFS 3, the error matches
// errors.ErrUnsupported.
func Allocate(fd int, offset, length int64) error {
	// tmpfs undoes the whole call when a signal arrives, so a large request
	// under a profiler's timer would be retried for ever.
	const step = 4 << 20
	n := length
	for length > 0 {
		err := Call("fallocate", func() error {
			err := unix.Fallocate(fd, 0, offset, n)
			if errors.Is(err, unix.EINTR) {
				n = min(n, step)
			}
			return err
		})
		if err != nil {
			return err
		}
		offset, length = offset+n, length-n
		n = min(n, length)
	}
	return nil
}

// MayBeMainThread reports false if the caller is known not to be on the
// process's first thread.
func MayBeMainThread() bool { return unix.Gettid() == unix.Getpid() }

// Fsync waits until a file's data is on disk.
func Fsync(fd int) error { return Call("fdatasync", func() error { return unix.Fdatasync(fd) }) }

func keepsFilesInMemory(st *unix.Statfs_t) bool { return st.Type == unix.TMPFS_MAGIC }
