//go:build !tenure_posix

package sys

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Reopen opens the file of fd anew. Unlike a Dup, the result shares no lock with
// fd, and may have less access.
func Reopen(fd int, flag int) (int, error) {
	fd, err := Open(procPath(fd), flag, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, fmt.Errorf("%w; mount /proc", err)
	} else if err == nil {
		_ = unix.SetNonblock(fd, false) // means nothing for a regular file, but others may look
	}
	return fd, err
}

// Punch gives the pages of a range back to the kernel, in every process that has
// them mapped. They read as zeros afterwards.
func Punch(fd int, offset, length int64) error {
	return Call("fallocate", func() error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
	})
}

func isSealedAgainstWriting(fd int) bool {
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	return err == nil && seals&(unix.F_SEAL_WRITE|unix.F_SEAL_FUTURE_WRITE) != 0
}
