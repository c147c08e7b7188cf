package errs

import (
	"fmt"
	"syscall"
)

// Killed is the signal that has ended a process of the library's own.
type Killed syscall.Signal

func (k Killed) Error() string {
	return fmt.Sprintf("killed by signal %d (%v)", int(k), syscall.Signal(k))
}
