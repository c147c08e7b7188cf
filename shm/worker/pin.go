package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/sys"
)

// Pin binds each worker to one processor: worker i to cpus[i%len(cpus)], by the kernel's
// numbers. With no list it takes those on which this program may run, in order. A worker
// is bound from its start, with all its threads and children, and again after a Restart.
// macOS cannot do that, so there the start fails with [errors.ErrUnsupported].
func Pin(cpus ...int) Option {
	cpus = slices.Clone(cpus)
	return option(func(c *config) { c.pinned, c.cpus = true, cpus })
}

// chooseCPUs returns the processors for a Pin that was given those.
func chooseCPUs(asked []int) ([]int, error) {
	allowed, err := sys.AllowedCPUs()
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("%w; leave out Pin", err)
	}
	if err != nil || len(asked) == 0 {
		return allowed, err
	}
	for _, cpu := range asked {
		if !slices.Contains(allowed, cpu) {
			return nil, fmt.Errorf("this program may not run on processor %d; give Pin some of %v, or no list", cpu, allowed)
		}
	}
	return asked, nil
}
