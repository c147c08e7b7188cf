//go:build !tenure_posix

package procfs

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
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
	return Descriptor{fd, sys.IDOf(&st), string(target[:n])}, true
}

// PipeSize returns the capacity of a pipe, and zero for anything else.
func (d Descriptor) PipeSize() int {
	size, _ := unix.FcntlInt(uintptr(d.FD), unix.F_GETPIPE_SZ, 0)
	return max(size, 0)
}

// IsNonblockingAndPrivate reports whether d has O_NONBLOCK, and closes on exec.
func (d Descriptor) IsNonblockingAndPrivate() bool {
	status, err := unix.FcntlInt(uintptr(d.FD), unix.F_GETFL, 0)
	flags, _ := unix.FcntlInt(uintptr(d.FD), unix.F_GETFD, 0)
	return err == nil && status&unix.O_NONBLOCK != 0 && flags&unix.FD_CLOEXEC != 0
}

// Describe returns the target, with the addresses if it is a socket.
func (d Descriptor) Describe() string {
	if !strings.HasPrefix(d.Target, "socket:") {
		return d.Target
	}
	text := "socket"
	if local, _ := unix.Getsockname(d.FD); address(local) != "" {
		text += " at " + address(local)
	}
	if peer, _ := unix.Getpeername(d.FD); address(peer) != "" {
		text += " to " + address(peer)
	}
	return text
}

func address(sa unix.Sockaddr) string {
	switch a := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)).String()
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port)).String()
	case *unix.SockaddrUnix:
		if a.Name != "@" {
			return a.Name
		}
	}
	return ""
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
