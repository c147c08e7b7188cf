package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// An Option configures workers.
type Option interface{ apply(*config) }

type option func(*config)

func (f option) apply(c *config) { f(c) }

type config struct {
	queue          int
	grace, timeout time.Duration
	env            []string
	sink           *sink
	redirected     bool
	pinned         bool
	cpus           []int
	firstIndex     int // is that of a worker which is started alone
}

const maxQueue = 1024

// Queue sets how many calls a worker may have waiting or running, from 1 to 1,024.
// The default is 64. A caller blocks while that many are, or while an earlier
// argument is still on its way.
func Queue(calls int) Option { return option(func(c *config) { c.queue = calls }) }

// Grace sets how long a worker may go on with a cancelled call, or with its queue
// once Close is called, before it is killed. The default is five seconds. Once its
// queue is done it has at least a second to close its [Scope], however short d is.
func Grace(d time.Duration) Option { return option(func(c *config) { c.grace = d }) }

// Timeout kills a worker that has spent longer than d on one call, within half as
// long again. Its calls fail with [os.ErrDeadlineExceeded]. The default is none.
func Timeout(d time.Duration) Option { return option(func(c *config) { c.timeout = d }) }

// Env adds variables such as "OMP_NUM_THREADS=1" to the workers' environment.
func Env(vars ...string) Option { return option(func(c *config) { c.env = append(c.env, vars...) }) }

// Output sends the workers' stdout and stderr to w, one Write at a time, rather
// than to this program's. Both then count as last output in an [Error], where
// otherwise only stderr does. A nil w discards them.
//
// A Write that blocks holds up the worker, as a full pipe would. Close waits a
// second for it, then drops the rest and says so.
func Output(w io.Writer) Option {
	shared := &sink{w: w}
	return option(func(c *config) { c.sink, c.redirected = shared, true })
}

func newConfig(opts []Option) (config, error) {
	c := config{queue: 64, grace: 5 * time.Second, sink: &sink{w: os.Stderr}}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	if c.queue < 1 || c.queue > maxQueue {
		return c, fmt.Errorf("the queue is %d calls; it must be from 1 to %d", c.queue, maxQueue)
	}
	if c.grace < 0 || c.timeout < 0 {
		return c, errors.New("a duration is negative; Grace and Timeout must be zero or more")
	}
	if c.pinned {
		var err error
		if c.cpus, err = chooseCPUs(c.cpus); err != nil {
			return c, err
		}
	}
	return c, canStart()
}
