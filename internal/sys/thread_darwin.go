package sys

import "golang.org/x/sys/unix"

// ThreadID returns the system's number for the caller's thread.
func ThreadID() int {
	id, _, _ := unix.RawSyscall(unix.SYS_THREAD_SELFID, 0, 0, 0) //nolint:staticcheck // Package unix has no wrapper.
	return int(id)
}
