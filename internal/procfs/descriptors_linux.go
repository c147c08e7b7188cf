//go:build !tenure_posix

package procfs

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// ownNumbers returns numbers among which are those of all open descriptors, in order.
func ownNumbers() ([]int, error) {
	numbers, used, err := readNumbers(pathOf(Self, "fd"))
	if errors.Is(err, unix.EMFILE) {
		return everyNumber(), nil
	}
	return slices.DeleteFunc(numbers, func(fd int) bool { return fd == used }), err
}

func countOwn() (int, error) {
	numbers, _, err := readNumbers(pathOf(Self, "fd"))
	if err != nil {
		return len(numbers), err
	}
	return len(numbers) - 1, nil // One of them was reading the others.
}

// Identify describes a descriptor of this process, and reports false if it is closed.
func Identify(fd int) (Descriptor, bool) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return Descriptor{}, false
	}
	var target [unix.PathMax]byte
	n, err := unix.Readlink(pathOf(Self, "fd/"+strconv.Itoa(fd)), target[:])
	if err != nil {
		return Descriptor{}, false
	}
	return Descriptor{FD: fd, File: sys.IDOf(&st), Target: string(target[:n])}, true
}

// Process reports whether d is a pidfd, and returns its pid, which is zero once
// the process has been reaped.
func (d Descriptor) Process() (pid int, ok bool) {
	if d.Target != "anon_inode:[pidfd]" && !strings.HasPrefix(d.Target, "pidfd:[") {
		return 0, false
	}
	info, _ := readFile(pathOf(Self, "fdinfo/"+strconv.Itoa(d.FD))) // unreadable counts as reaped
	n, _ := keyed(info, "Pid:")
	return int(n), true
}

// SocketProtocol returns the kernel's name for the protocol of a process's socket, such as
// "TCPv6" or "UNIX-STREAM". It is empty if the descriptor is no longer a socket.
func SocketProtocol(pid, fd int) string {
	var name [64]byte
	n, err := unix.Getxattr(pathOf(pid, "fd/"+strconv.Itoa(fd)), "system.sockprotoname", name[:])
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(name[:n])
}
