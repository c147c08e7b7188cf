package worker

import (
	"errors"
	"syscall"

	"github.com/tenure/tenure/internal/errs"
)

// A signal that is sent to every process of a job is the owner's to handle, so a worker
// outlives it. The owner's own must still arrive, and Go does not tell who sent a signal.
// So Process.Signal sends a stand-in, on which the worker raises the real one.
var standIns = map[syscall.Signal]syscall.Signal{syscall.SIGINT: interruptStandIn, syscall.SIGTERM: terminateStandIn}

// diedOfJobSignal reports whether a start failed because such a signal came before the
// worker, or its supervisor, could catch it.
func diedOfJobSignal(err error) bool {
	var early *Error
	var supervisor errs.Killed
	switch {
	case errors.As(err, &early):
		return standIns[early.Signal] != 0
	case errors.As(err, &supervisor):
		return standIns[syscall.Signal(supervisor)] != 0
	}
	return false
}
