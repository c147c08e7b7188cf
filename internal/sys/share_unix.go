//go:build linux || darwin

package sys

import (
	"cmp"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// IsWritable reports whether a file can be mapped for writing through fd.
func IsWritable(fd int) bool { return accessOf(fd) == unix.O_RDWR && !isSealedAgainstWriting(fd) }

func accessOf(fd int) int {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return flags & unix.O_ACCMODE
}

// claimByte lies beyond any data, so that the lock on it hinders no one.
const claimByte = 1 << 62

func claim() *unix.Flock_t { return &unix.Flock_t{Type: unix.F_WRLCK, Start: claimByte, Len: 1} }

// Claim takes a lock that lasts until this open file is closed and unmapped, as
// it is when the process dies. If another has it, the error is EAGAIN.
func Claim(fd int) error {
	return Call("fcntl", func() error { return unix.FcntlFlock(uintptr(fd), setOwnLock, claim()) })
}

// IsClaimed reports whether another open file has the lock of Claim.
func IsClaimed(fd int) (bool, error) {
	lock := claim()
	err := Call("fcntl", func() error { return unix.FcntlFlock(uintptr(fd), getOwnLock, lock) })
	return lock.Type != unix.F_UNLCK, err
}

// CanPassDescriptors returns nil where a descriptor can be inherited by number, or sent over a socket.
func CanPassDescriptors() error { return nil }

// Rights encodes a descriptor for sending over a Unix socket.
func Rights(fd int) []byte { return unix.UnixRights(fd) }

// RightsSpace is room for more descriptors than a peer should send.
var RightsSpace = unix.CmsgSpace(16 * 4)

// ParseRights returns the descriptors that have arrived, which are now open.
func ParseRights(oob []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(oob) // the kernel wrote them
	for _, m := range messages {
		more, _ := unix.ParseUnixRights(&m) // fails for a message of another kind
		fds = append(fds, more...)
	}
	return fds
}

// SendFD sends a descriptor with the start of p. Unlike WriteMsgUnix, it works on
// a connected datagram socket.
func SendFD(conn syscall.Conn, p []byte, fd int) (n int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Write(func(socket uintptr) bool {
		err = Call("sendmsg", func() (err error) {
			n, err = unix.SendmsgN(int(socket), p, Rights(fd), nil, unix.MSG_NOSIGNAL)
			return err
		})
		return !errors.Is(err, unix.EAGAIN)
	})
	return n, cmp.Or(waitErr, err)
}
