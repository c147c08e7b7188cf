package futex

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without FUTEX_PRIVATE_FLAG, these work between processes.
const futexWait, futexWake = 0, 1

// wait may return early, for a signal or because the word has changed.
func wait(word *atomic.Uint32, value uint32, limit time.Duration) {
	var timeout *unix.Timespec
	if spec := unix.NsecToTimespec(int64(limit)); limit > 0 {
		timeout = &spec
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0)
}

func wake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1)
}

// yield is raw, so that the runtime does not hand the processor to another thread.
func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
