package heapdump

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// FileName is that of the memfd that a dump is in.
const FileName = "tenure-heap-dump"

// written returns what write puts in a file. It keeps off the seam in package sys, where
// a test may be making calls fail.
func written(write func(fd uintptr)) ([]byte, error) {
	fd, err := unix.MemfdCreate(FileName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd) //nolint:errcheck // It is in memory.
	write(uintptr(fd))
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	if st.Size > int64(sys.MaxSize) {
		return nil, errors.New("it does not fit in the address space")
	}
	return unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ, unix.MAP_PRIVATE)
}

func release(data []byte) { _ = unix.Munmap(data) } // It is a whole mapping.
