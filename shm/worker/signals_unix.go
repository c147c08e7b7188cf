//go:build linux || darwin

package worker

import (
	"os"
	"os/signal"
	"syscall"
	"unsafe"
)

// outliveJobSignals has a worker catch the signals that are meant for a whole job. It
// does not ignore them, since its children would inherit that.
func outliveJobSignals() {
	for sig, standIn := range standIns {
		ignoredAtStart := signal.Ignored(sig)
		caught, fromOwner := make(chan os.Signal, 1), make(chan os.Signal, 1)
		signal.Notify(caught, sig)
		signal.Notify(fromOwner, standIn)
		go func() {
			for range fromOwner {
				signal.Stop(caught)
				if ignoredAtStart {
					stopIgnoring(sig)
				}
				raise(sig, fromOwner)
				signal.Notify(caught, sig) // The program's own handler has had it.
			}
		}()
	}
}

// stopIgnoring gives sig its default action, if it is ignored. A shell starts its background
// jobs with SIGINT ignored, and package signal goes back to that when nobody wants it. That
// is no reason to disobey the owner.
func stopIgnoring(sig syscall.Signal) {
	const sigDfl, sigIgn = 0, 1
	if sigaction(sig, nil)[0] == sigIgn {
		sigaction(sig, &action{sigDfl})
	}
}

// An action has room for the kernel's struct sigaction, which begins with the handler.
type action [8]uintptr

// sigaction sets the action for sig, unless next is nil, and returns the one before.
func sigaction(sig syscall.Signal, next *action) (previous action) {
	const maskSize = 8 // macOS takes no such argument, and ignores it.
	_, _, _ = syscall.RawSyscall6(sysSigaction, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}
