package worker

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction sets the action for sig, unless next is nil, and returns the one before.
func sigaction(sig syscall.Signal, next *action) (previous action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}
