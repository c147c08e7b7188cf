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

// wait may return early, for a signal or because the word has changed.
func wait(word *atomic.Uint32, value uint32, limit time.Duration) {
	var timeout *unix.Timespec
	if spec := unix.NsecToTimespec(int64(limit)); limit > 0 {
		timeout = &spec
	}
	block(word, value, timeout)
}

// block hands the goroutine's share of GOMAXPROCS on before it sleeps. An ordinary system call
// keeps it until the runtime's monitor comes by, so a few sleepers would hold up every
// other goroutine. Nothing between the runtime's two functions may grow the stack.
//
//go:nosplit
//go:norace
//go:noinline
func block(word *atomic.Uint32, value uint32, timeout *unix.Timespec) {
	entersyscallblock()
	_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0)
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
