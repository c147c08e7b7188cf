//go:build linux || darwin

package heapdump

import (
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// written returns what write puts in a file. It keeps off the seam in package sys, where
// a test may be making calls fail.
func written(write func(fd uintptr)) ([]byte, error) {
	fd, err := createFile()
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd) //nolint:errcheck // It has no name.
	write(uintptr(fd))
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if st.Size > int64(sys.MaxSize) {
		return nil, errTooLarge
	}
	return unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ, unix.MAP_PRIVATE)
}

func release(data []byte) { _ = unix.Munmap(data) } // It is a whole mapping.
