//go:build linux || darwin

package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Close closes a descriptor.
func Close(fd int) error { return released("close", unix.Close(fd)) }

// Open opens a path with the flags of package os. It does not wait for the
// other end of a FIFO, nor adopt a terminal.
func Open(path string, flag int, perm fs.FileMode) (int, error) {
	return newFD("open", func() (int, error) {
		return unix.Open(path, flag|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY|largeFile, uint32(perm))
	})
}

// Dup returns another descriptor for the same open file.
func Dup(fd int) (int, error) {
	return newFD("dup", func() (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3) })
}

// Fstat describes an open file.
func Fstat(fd int) (Stat, error) {
	var st unix.Stat_t
	err := Call("fstat", func() error { return unix.Fstat(fd, &st) })
	return portable(&st), err
}

// IDOf returns the identity of a file.
func IDOf(st *unix.Stat_t) FileID {
	return FileID{uint64(st.Dev), st.Ino} //nolint:unconvert,nolintlint // 32 bits on some architectures
}

func portable(st *unix.Stat_t) Stat {
	s := Stat{ID: IDOf(st), Size: st.Size, Sticky: st.Mode&unix.S_ISVTX != 0}
	switch typeOf(st) {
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
	return free, keepsFilesInMemory(&st), nil
}

// WriteAt writes all of p at an offset.
func WriteAt(fd int, p []byte, offset int64) error {
	for len(p) > 0 {
		var n int
		if err := Call("pwrite", func() (err error) { n, err = unix.Pwrite(fd, p[:min(len(p), mostPerWrite)], offset); return err }); err != nil {
			return err
		}
		if n == 0 { // A FUSE server may answer so, and would for ever.
			return os.NewSyscallError("pwrite", io.ErrShortWrite)
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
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
	if err == nil && IDOf(&st) != id {
		return nil
	}
	return removed(path, err)
}

// removed removes path unless looking at it has failed. It is no error if there is no such file.
func removed(path string, err error) error {
	if err == nil {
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

// OpenToRead opens a file for package os, without waiting for a writer if it is a FIFO.
func OpenToRead(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}
