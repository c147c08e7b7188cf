//go:build tenure_posix

package proc

import "golang.org/x/sys/unix"

// These stand in for the kqueue of kernel_darwin.go.

func openExitQueue() (int, error) { return unix.EpollCreate1(unix.EPOLL_CLOEXEC) }

func awaitExitIn(_, pid int) { waitid(pid, 0) }
