//go:build darwin || (linux && tenure_posix)

package heapdump

import (
	"os"

	"golang.org/x/sys/unix"
)

// createFile returns a file that has no name.
func createFile() (fd int, _ error) {
	f, err := os.CreateTemp("", FileName)
	if err != nil {
		return -1, err
	}
	defer f.Close()         //nolint:errcheck // Nothing has been written.
	_ = os.Remove(f.Name()) // Whoever could make it can remove it.
	return unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}
