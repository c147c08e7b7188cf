package futex

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The ulock calls are what os_sync_wait_on_address and os_sync_wake_by_address_any make. Those
// functions came only with macOS 14.4, and a program that names them does not load before it.
// The operation, UL_COMPARE_AND_WAIT_SHARED, works between processes.
const compareAndWaitShared = 3

// sleepOn sleeps while the word is 1, for at most so long unless that is zero.
func sleepOn(word *atomic.Uint32, microseconds uint32) unix.Errno {
	//nolint:staticcheck // Package unix has no wrapper.
	_, _, errno := unix.Syscall6(unix.SYS_ULOCK_WAIT, compareAndWaitShared, uintptr(unsafe.Pointer(word)), 1, uintptr(microseconds), 0, 0)
	return errno
}

func wake(word *atomic.Uint32) {
	//nolint:staticcheck // Package unix has no wrapper.
	_, _, _ = unix.RawSyscall(unix.SYS_ULOCK_WAKE, compareAndWaitShared, uintptr(unsafe.Pointer(word)), 0) // It fails if nobody sleeps.
}
