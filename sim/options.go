package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// An Option configures a batch.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	workers    int
	workerOpts []worker.Option
	limit      lifecycle.Usage
	timeout    time.Duration
	mode       ResetMode
}

// Workers spreads the environments evenly over n worker processes, or one each if
// there are fewer. With zero, the default, they run one after another in this
// process, where nothing can contain a crash, a hang or a leak. Windows has no workers,
// so there any other n fails the start with [errors.ErrUnsupported].
func Workers(n int, opts ...worker.Option) Option {
	return option(func(c *config) { c.workers, c.workerOpts = n, opts })
}

// RestartAbove replaces a worker that has gained more FDs, Mappings or Bytes of memory
// than the limit, as the kernel counts them. Zero means no limit. What it took to make
// the environments and warm them up is no gain, nor is touching memory that was shared
// with the worker all along. Each environment moves to the new worker as its own episode
// ends, so none is cut short, and the old worker lasts until the last has left.
//
// Workers are measured as episodes begin: the nearer one comes to its limit, the more
// often. If one cannot be measured, that is the error of Start, or of those environments.
// Without [Workers] there is nothing to replace, and the option does nothing.
//
// On macOS, Bytes is the physical footprint, and a limit on Mappings is an error.
func RestartAbove(limit lifecycle.Usage) Option { return option(func(c *config) { c.limit = limit }) }

// StepTimeout kills a worker that takes longer than d to step or reset its
// environments, which fail with [os.ErrDeadlineExceeded]. The default is none. It is
// for all of the worker's environments in a Step or Reset, and for each after a Send.
// Making an environment, which may take far longer, is bounded only by the context.
// Closing one that has failed, or is moving to a new worker, may take d or the
// [worker.Grace], whichever is longer. Without workers, and so on Windows, there is
// nothing to kill, and it has no effect.
func StepTimeout(d time.Duration) Option { return option(func(c *config) { c.timeout = d }) }

// A ResetMode says what follows the end of an episode, as Gymnasium's
// AutoresetMode does.
type ResetMode int

const (
	// NextStep, the default, leaves the last observation in place. The next Step
	// ignores that environment's action and resets it, with a zero Outcome.
	NextStep ResetMode = iota

	// SameStep resets within the Step that ends the episode. The Outcome is the
	// old episode's and the observation the new one's, while the last observation
	// is in [Batch.FinalObservation].
	SameStep

	// Disabled leaves resetting to the caller. Until then, Step is an error.
	Disabled
)

// AutoReset chooses the [ResetMode].
func AutoReset(mode ResetMode) Option { return option(func(c *config) { c.mode = mode }) }

func newConfig(n int, opts []Option) (c config, err error) {
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	const most = 1 << 24
	switch l := c.limit; {
	case n < 1 || n > most:
		err = fmt.Errorf("the batch has %d environments; it must have from 1 to %d", n, most)
	case c.workers < 0 || c.timeout < 0 || l.FDs < 0 || l.Mappings < 0 || l.Bytes < 0:
		err = errors.New("an option is negative; Workers, StepTimeout and RestartAbove take zero or more")
	case l.Resources != 0 || l.Processes != 0 || l.FileBytes != 0:
		err = errors.New("RestartAbove measures only FDs, Mappings and Bytes; leave the other fields zero")
	case c.mode < NextStep || c.mode > Disabled:
		err = fmt.Errorf("there is no ResetMode %d; use one of this package's constants", c.mode)
	}
	c.workers = min(c.workers, n)
	return c, err
}
