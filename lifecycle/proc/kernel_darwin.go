package proc

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/wait"
)

// bytesWaiting is FIONREAD, the ioctl that tells how much a pipe holds.
const bytesWaiting = 0x4004667f

// hasExited reports whether a child has exited, and leaves it unreaped. getpgid does not find
// a process whose exit has begun.
func hasExited(pid int) bool {
	_, err := unix.Getpgid(pid)
	return errors.Is(err, unix.ESRCH)
}

// openExitQueue returns a descriptor for awaitExitIn, which no child inherits.
func openExitQueue() (int, error) { return unix.Kqueue() }

// awaitExitIn waits until a child has exited, and leaves it unreaped. Here waitid would also
// return for one that has stopped.
func awaitExitIn(queue, pid int) {
	events := make([]unix.Kevent_t, 1)
	unix.SetKevent(&events[0], pid, unix.EVFILT_PROC, unix.EV_ADD)
	events[0].Fflags = unix.NOTE_EXIT
	_, err := unix.Kevent(queue, events, nil, nil) // It fails with ESRCH if the exit has begun.
	for ; err == nil || errors.Is(err, unix.EINTR); _, err = unix.Kevent(queue, nil, events, nil) {
		if hasExited(pid) {
			return
		}
	}
	wait.Poll(0, func() bool { return hasExited(pid) })
}
