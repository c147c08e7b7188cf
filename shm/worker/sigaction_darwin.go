package worker

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction sets the action for sig, unless next is nil, and returns the one before.
func sigaction(sig syscall.Signal, next *action) (previous action) {
	//nolint:staticcheck // Package unix has no wrapper.
	_, _, _ = unix.RawSyscall(unix.SYS_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)))
	return previous
}
