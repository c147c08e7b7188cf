//go:build !tenure_posix

package bridge

import (
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// newWakeup returns a pair for messages. A stream's reader would also be woken, for nothing,
// each time that its peer read.
func newWakeup() (near, far int, err error) {
	var pair [2]int
	err = sys.Call("socketpair", func() (err error) {
		pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
		return err
	})
	return pair[0], pair[1], err
}

// maker returns a pidfd of the process that made s, or -1, as from outside a pid namespace.
func (s socket) maker() int {
	peer, err := unix.GetsockoptUcred(int(s), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return -1
	}
	pidfd, err := unix.PidfdOpen(int(peer.Pid), 0)
	if err != nil {
		return -1
	}
	return pidfd
}
