package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

func (w *world) process(s *lifecycle.Scope, random *rand.Rand) error {
	_, err := proc.Start(s, exec.Command("sleep", "1000"), []proc.Option{nil, proc.PlainGroup(), proc.NotARank()}[random.IntN(3)])
	return err
}

var stamp = worker.Define("stamp", func(_ *lifecycle.Scope, x *shm.Array[int]) (struct{}, error) { return struct{}{}, x.Set(1, 0) })

var stampTogether = worker.DefineTeam("stamp together", func(_ *lifecycle.Scope, m *worker.Member, x *shm.Array[int]) (struct{}, error) {
	return struct{}{}, errors.Join(m.Barrier(), x.Set(1, 0))
})

func (w *world) call(s *lifecycle.Scope, random *rand.Rand) error {
	return w.lend(s, random, func(ctx context.Context, x *shm.Array[int]) error {
		_, err := stamp.Call(ctx, w.team.Worker(random.IntN(w.team.Len())), x)
		return err
	})
}

func (w *world) teamCall(s *lifecycle.Scope, random *rand.Rand) error {
	return w.lend(s, random, func(ctx context.Context, x *shm.Array[int]) error {
		_, err := stampTogether.Call(ctx, w.team, x)
		return err
	})
}

// lend gives an array to workers, which may be killed or restarted meanwhile, in a call that may be cancelled.
func (w *world) lend(s *lifecycle.Scope, random *rand.Rand, call func(context.Context, *shm.Array[int]) error) error {
	x, err := shm.NewArray[int](s, shm.Shape{1}, []shm.Option{nil, shm.In(w.store), shm.In(w.store)}[random.IntN(3)])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(background, time.Duration(random.IntN(1000))*time.Microsecond)
	defer cancel()
	err = call(ctx, x)
	var failure *worker.Error
	switch {
	case err == nil && x.Data()[0] != 1:
		return errors.New("a call succeeded without writing its array")
	case errors.As(err, &failure) && failure.Dead, errors.Is(err, context.DeadlineExceeded), errors.Is(err, lifecycle.ErrClosed):
		return nil
	}
	return err
}

func (w *world) killWorker(_ *lifecycle.Scope, random *rand.Rand) error {
	victim := w.team.Worker(random.IntN(w.team.Len()))
	_ = victim.Process().Signal(os.Kill) // Another goroutine may have been first.
	w.kills.Add(1)
	return victim.Restart()
}

// A fuse is an environment that kills its worker when it is stepped with blow.
type fuse struct{ steps int }

const blow = 1

func (*fuse) Sizes() (int, int) { return 1, 1 }

func (f *fuse) Reset(uint64, []int) error {
	f.steps = 0
	return nil
}

func (f *fuse) Step(action, _ []int) (sim.Outcome, error) {
	if action[0] == blow {
		os.Exit(9)
	}
	f.steps++
	return sim.Outcome{}, nil
}

var (
	fuses  = sim.Define("fuse", func(*lifecycle.Scope, struct{}) (sim.Env[int, int], error) { return new(fuse), nil })
	steps  = sim.DefineInfo(fuses, func(f *fuse) int { return f.steps })
	render = sim.DefineMethod(fuses, "render", func(_ *fuse, size int) ([]byte, error) { return make([]byte, size), nil })
)

// episode calls a method, and takes one step in lockstep and one with Send and Receive. The last may kill a worker.
func (w *world) episode(s *lifecycle.Scope, random *rand.Rand) error {
	lease, err := w.envs.Get(background, s)
	if err != nil {
		return err
	}
	envs := lease.Value()
	clear(envs.Actions())
	if err := errors.Join(envs.Reset(background, 0), envs.Step(background)); err != nil {
		return err
	}
	_, err = render.Call(background, envs, 1, random.IntN(100_000))
	action := random.IntN(200)
	envs.Action(0)[0] = action
	if err := errors.Join(err, envs.Send(background, 0)); err != nil {
		return err
	}
	_, err = envs.Receive(background, 1)
	switch {
	case action == blow && err != nil:
		w.kills.Add(1)
	case action == blow || err != nil || steps.Of(envs, 0) != 2:
		return errors.Join(fmt.Errorf("action %d had the wrong result", action), err)
	}
	return nil
}
