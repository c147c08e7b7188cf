package sys

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Close closes a descriptor.
func Close(fd int) error { return released("close", unix.Close(fd)) }

func newFD(op string, open func() (int, error)) (fd int, err error) {
	if err = Call(op, func() (err error) { fd, err = open(); return err }); err != nil {
		return -1, err
	}
	return fd, nil
}

// Open opens a path with the flags of package os. It does not wait for the
// other end of a FIFO, nor adopt a terminal.
func Open(path string, flag int, perm fs.FileMode) (int, error) {
	return newFD("open", func() (int, error) {
		return unix.Open(path, flag|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_LARGEFILE, uint32(perm))
	})
}

// Dup returns another descriptor for the same open file.
func Dup(fd int) (int, error) {
	return newFD("dup", func() (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3) })
}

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

// Fstat describes an open file.
func Fstat(fd int) (Stat, error) {
	var st unix.Stat_t
	err := Call("fstat", func() error { return unix.Fstat(fd, &st) })
	return portable(&st), err
}

// IDOf returns the identity of a file.
func IDOf(st *unix.Stat_t) FileID {
	return FileID{uint64(st.Dev), st.Ino} //nolint:unconvert // 32 bits on some architectures
}

func portable(st *unix.Stat_t) Stat {
	s := Stat{ID: IDOf(st), Size: st.Size, Sticky: st.Mode&unix.S_ISVTX != 0}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		s.Type = fs.ModeDir
	case unix.S_IFIFO:
		s.Type = fs.ModeNamedPipe
	case unix.S_IFSOCK:
		s.Type = fs.ModeSocket
	case unix.S_IFCHR, unix.S_IFBLK:
		s.Type = fs.ModeDevice
	default:
		s.Type = fs.ModeIrregular
	}
	return s
}

// Truncate sets a file's size without reserving space for it.
func Truncate(fd int, size int64) error {
	return Call("ftruncate", func() error { return unix.Ftruncate(fd, size) })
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

// Available returns how many bytes the file system of fd has free, and whether
// it keeps its files in memory. Free is negative if there is no stated size.
func Available(fd int) (free int64, inMemory bool, err error) {
	var st unix.Statfs_t
	if err := Call("fstatfs", func() error { return unix.Fstatfs(fd, &st) }); err != nil {
		return 0, false, err
	}
	free = -1
	if st.Blocks > 0 {
		free = int64(min(st.Bfree, uint64(MaxAmount)/uint64(max(st.Bsize, 1))) * uint64(st.Bsize))
	}
	return free, st.Type == unix.TMPFS_MAGIC, nil
}

// WriteAt writes all of p at an offset.
func WriteAt(fd int, p []byte, offset int64) error {
	for len(p) > 0 {
		var n int
		if err := Call("pwrite", func() (err error) { n, err = unix.Pwrite(fd, p, offset); return err }); err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// Chmod sets the permissions of an open file.
func Chmod(fd int, perm fs.FileMode) error {
	return Call("fchmod", func() error { return unix.Fchmod(fd, uint32(perm)) })
}

// SameFile reports whether path is known to name the file that fd has open.
func SameFile(path string, fd int) bool {
	var named, open unix.Stat_t
	return unix.Stat(path, &named) == nil && unix.Fstat(fd, &open) == nil && IDOf(&named) == IDOf(&open)
}

// RemoveIfSame removes path if it still names the file id. The caller keeps
// that file open or mapped, so that its number cannot have been reused.
func RemoveIfSame(path string, id FileID) error {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	if err == nil && IDOf(&st) == id {
		err = unix.Unlink(path)
	}
	if errors.Is(err, unix.ENOENT) {
		err = nil
	}
	return released("unlink", err)
}

// RemoveOpen removes path if it still names the file that fd has open.
func RemoveOpen(path string, fd int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return released("fstat", err)
	}
	return RemoveIfSame(path, IDOf(&st))
}

// MayBeMainThread reports false if the caller is known not to be on the
// process's first thread.
func MayBeMainThread() bool { return unix.Gettid() == unix.Getpid() }
