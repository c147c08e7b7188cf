//go:build !tenure_posix

package worker

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

var errNoWorkers error

// The stand-ins are real-time signals from the middle of the range, since C libraries
// take theirs from its ends.
const interruptStandIn, terminateStandIn = 52, 53

// raise returns once sig has been handled, unless it ends the process.
func raise(sig syscall.Signal, _ <-chan os.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) // A thread may always signal itself.
}

// nameProcess is for top, which would show "exe".
func nameProcess() { _ = os.WriteFile("/proc/self/comm", []byte("tenure-worker"), 0) }
