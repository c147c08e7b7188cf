//go:build !linux || tenure_posix

package sys

import (
	"errors"
	"fmt"
)

var errNoAffinity = fmt.Errorf("%w: only on Linux can a process be bound to a processor", errors.ErrUnsupported)

// AllowedCPUs needs Linux.
func AllowedCPUs() ([]int, error) { return nil, errNoAffinity }

// OnCPU needs Linux.
func OnCPU(int, func()) error { return errNoAffinity }
