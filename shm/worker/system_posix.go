//go:build darwin || (linux && tenure_posix)

package worker

import (
	"os"
	"syscall"
	"time"
)

var errNoWorkers error

// macOS has no real-time signals. These two are hardly used, and by default end a process too.
const interruptStandIn, terminateStandIn = syscall.SIGVTALRM, syscall.SIGXCPU

// raise sends sig, and again for each signal that comes meanwhile. Go cannot signal one thread
// here, nor so learn when sig has been handled. It therefore allows ample time, during which a
// process that is still alive has a handler of its own to outlive the job's signals.
func raise(sig syscall.Signal, again <-chan os.Signal) {
	const deliveryTime = time.Second
	for {
		_ = syscall.Kill(os.Getpid(), sig) // A process may always signal itself.
		select {
		case <-again:
		case <-time.After(deliveryTime):
			return
		}
	}
}

// nameProcess has nothing to mend, since a worker has its program's name.
func nameProcess() {}
