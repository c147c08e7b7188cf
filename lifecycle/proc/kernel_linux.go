package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// bytesWaiting is the ioctl that tells how much a pipe holds.
const bytesWaiting = unix.TIOCINQ

// hasExited reports whether a child has exited, and leaves it unreaped.
func hasExited(pid int) bool { return waitid(pid, unix.WNOHANG) }

// waitid is hasExited, and waits for the exit unless flags say otherwise.
func waitid(pid, flags int) bool {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|flags, nil); !errors.Is(err, unix.EINTR) {
			return err != nil || info.Signo != 0
		}
	}
}
