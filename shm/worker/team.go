package worker

import (
	"context"
	"fmt"
	"runtime"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// A Team is a fixed number of workers that close at the same time. They share out
// inputs with [Func.Map], or run a [TeamFunc] together.
type Team struct {
	home    *lifecycle.Scope
	workers []*Worker
	barrier *shm.Array[byte]

	turn      turn    // is held during a call of a TeamFunc
	abandoned []*call // holds the parts of a cancelled one, and is guarded by turn
}

// StartTeam is [Start] for n workers. If any fails to start, none is left.
func StartTeam(s *lifecycle.Scope, n int, opts ...Option) (*Team, error) {
	const most = 1 << 16
	c, err := newConfig(opts)
	if n < 1 || n > most {
		err = fmt.Errorf("its size is %d; it must be from 1 to %d", n, most)
	}
	if err != nil {
		return nil, fmt.Errorf("start team: %w", err)
	}
	t := &Team{workers: make([]*Worker, n)}
	ctx, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	t.home, err = s.Build("team", func(home *lifecycle.Scope) error {
		stop := wait.OnExit(wait.Exits{Owners: [2]wait.Owner{s}}, giveUp)
		err := wait.Each(n, 2*runtime.NumCPU(), func(i int) (err error) {
			t.workers[i], err = start(ctx, home, fmt.Sprint("worker ", i), i, c)
			if err == nil {
				return nil
			}
			giveUp(err) // This ends the other starts, whose errors would only be echoes.
			return context.Cause(ctx)
		})
		if err == nil {
			t.barrier, err = shm.NewArray[byte](home, shm.Shape{barrierSize(n)}, shm.Name("barrier"))
		}
		if stop() != nil { // Whichever step met the close first, its error is only an echo.
			return errs.Op("start", home.Path(), unexported.ClosedError(s))
		}
		return err
	}, lifecycle.Unordered())
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Len returns the number of workers.
func (t *Team) Len() int {
	if t == nil {
		return 0
	}
	return len(t.workers)
}

// Worker returns the worker with index i, or nil if there is none.
func (t *Team) Worker(i int) *Worker {
	if i < 0 || i >= t.Len() {
		return nil
	}
	return t.workers[i]
}

// Flush is [Worker.Flush] for every worker.
func (t *Team) Flush(ctx context.Context) (err error) {
	if t.Len() == 0 {
		return errs.Unmade("flush", "team", "worker.StartTeam")
	}
	for _, w := range t.workers {
		err = multierr.Append(err, w.Flush(ctx))
	}
	return err
}

// Close is [Worker.Close] for every worker, in one grace period.
func (t *Team) Close() error { return t.Handle().Close() }

// Handle returns the handle of the team's entry in its scope.
func (t *Team) Handle() lifecycle.Handle {
	if t == nil {
		return lifecycle.Handle{}
	}
	return t.home.Handle()
}
