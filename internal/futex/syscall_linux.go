//go:build !tenure_posix

package futex

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without FUTEX_PRIVATE_FLAG, these work between processes.
const futexWait, futexWake = 0, 1

// wait sleeps while the word is 1. It may return early, for a signal.
func wait(word *atomic.Uint32, limit time.Duration, how handoff) {
	var timeout *unix.Timespec
	if spec := unix.NsecToTimespec(int64(limit)); limit > 0 {
		timeout = &spec
	}
	switch how {
	case handOffLater:
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, 1, uintptr(unsafe.Pointer(timeout)), 0, 0)
	case handOffNow:
		handOffAndWait(word, timeout)
	case noHandoff:
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, 1, uintptr(unsafe.Pointer(timeout)), 0, 0)
	}
}

// handOffAndWait must not grow the stack between the runtime's two functions. Only package
// syscall's own RawSyscall6 is sure not to.
//
//go:nosplit
//go:norace
//go:noinline
func handOffAndWait(word *atomic.Uint32, timeout *unix.Timespec) {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, 1, uintptr(unsafe.Pointer(timeout)), 0, 0)
	exitsyscall()
}

// The runtime promises to keep these two functions as they are (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

func wake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1)
}

// yield is raw, so that the runtime does not hand the processor to another thread.
func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
