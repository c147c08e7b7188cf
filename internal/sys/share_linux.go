package sys

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"syscall"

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

// IsWritable reports whether a file can be mapped for writing through fd.
func IsWritable(fd int) bool {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	return flags&unix.O_ACCMODE == unix.O_RDWR && (err != nil || seals&(unix.F_SEAL_WRITE|unix.F_SEAL_FUTURE_WRITE) == 0)
}

// Punch gives the pages of a range back to the kernel, in every process that has
// them mapped. They read as zeros afterwards.
func Punch(fd int, offset, length int64) error {
	return Call("fallocate", func() error {
		return unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
	})
}

// Fsync waits until a file's data is on disk.
func Fsync(fd int) error { return Call("fdatasync", func() error { return unix.Fdatasync(fd) }) }

// claimByte lies beyond any data, so that the lock on it hinders no one.
const claimByte = 1 << 62

func claim() *unix.Flock_t { return &unix.Flock_t{Type: unix.F_WRLCK, Start: claimByte, Len: 1} }

// Claim takes a lock that lasts until this open file is closed and unmapped, as
// it is when the process dies. If another has it, the error is EAGAIN.
func Claim(fd int) error {
	return Call("fcntl", func() error { return unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, claim()) })
}

// IsClaimed reports whether another open file has the lock of Claim.
func IsClaimed(fd int) (bool, error) {
	lock := claim()
	err := Call("fcntl", func() error { return unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, lock) })
	return lock.Type != unix.F_UNLCK, err
}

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
