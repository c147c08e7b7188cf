//go:build tenure_posix

package futex

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These stand in for the calls of address_darwin.go.

func sleepOn(word *atomic.Uint32, microseconds uint32) unix.Errno {
	const futexWait = 0
	var timeout *unix.Timespec
	if spec := unix.NsecToTimespec(1000 * int64(microseconds)); microseconds > 0 {
		timeout = &spec
	}
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, 1, uintptr(unsafe.Pointer(timeout)), 0, 0)
	return errno
}

func wake(word *atomic.Uint32) {
	const futexWake = 1
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1)
}
