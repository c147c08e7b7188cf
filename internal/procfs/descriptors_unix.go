//go:build linux || darwin

package procfs

import (
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// everyNumber returns all numbers that a descriptor can have.
func everyNumber() []int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return nil
	}
	numbers := make([]int, min(limit.Cur, 1<<20))
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// Describe returns the target, with the addresses if it is a socket.
func (d Descriptor) Describe() string {
	if !strings.HasPrefix(d.Target, "socket") {
		return d.Target
	}
	return endsOf(d.FD).String()
}

func endsOf(fd int) socketEnds {
	local, _ := syscall.Getsockname(fd) // An end that it lacks is nil.
	peer, _ := syscall.Getpeername(fd)
	return socketEnds{local, peer}
}
