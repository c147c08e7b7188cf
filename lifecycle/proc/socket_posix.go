//go:build darwin || (linux && tenure_posix)

package proc

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const longestSocketPath = 103

func checkSocketPath(path string) error {
	switch {
	case path == "" || strings.HasPrefix(path, "@"):
		return fmt.Errorf("%w: only Linux has abstract sockets; give UnixSocket the path of a file", errors.ErrUnsupported)
	case len(path) > longestSocketPath:
		return fmt.Errorf("%s: %w; a socket's path has at most %d bytes", path, unix.EINVAL, longestSocketPath)
	}
	return nil
}

func newSocket(family int) (int, error) {
	syscall.ForkLock.RLock() // No child may start before the flag is set.
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}
