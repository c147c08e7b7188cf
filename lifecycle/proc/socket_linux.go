//go:build !tenure_posix

package proc

import "golang.org/x/sys/unix"

const longestSocketPath = 107

// checkSocketPath leaves every refusal to bind.
func checkSocketPath(string) error { return nil }

func newSocket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}
