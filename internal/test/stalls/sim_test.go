//go:build linux || darwin

package stalls

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

// A stallingEnv observes its pid. An action other than zero makes it fail.
type stallingEnv struct{}

func (stallingEnv) Sizes() (int, int) { return 1, 1 }

func (stallingEnv) Reset(_ uint64, obs []int) error {
	obs[0] = os.Getpid()
	return nil
}

const actionFail, actionExit, actionLeak = 1, 2, 3

func (stallingEnv) Step(action, _ []int) (sim.Outcome, error) {
	switch action[0] {
	case actionExit:
		os.Exit(3)
	case actionFail:
		return sim.Outcome{}, io.EOF
	case actionLeak:
		return sim.Outcome{}, syscall.Pipe(make([]int, 2))
	}
	return sim.Outcome{}, nil
}

// stalling takes the step of its life in which it hangs: "open", "close" or none.
var stalling = sim.Define("stalling", func(s *lifecycle.Scope, hangIn string) (sim.Env[int, int], error) {
	hang := func(step string) error {
		if step == hangIn {
			time.Sleep(time.Hour)
		}
		return nil
	}
	return stallingEnv{}, errors.Join(hang("open"), second(s.Defer("engine", func() error { return hang("close") })))
})

var stallingMethod = sim.DefineMethod(stalling, "stall", func(stallingEnv, int) (int, error) {
	time.Sleep(time.Hour)
	return 0, nil
})

// batch returns one environment in a worker, reset, with that worker's pid.
func (s *scene) batch(hangIn string, opts ...worker.Option) (b *sim.Batch[int, int], pid int) {
	testenv.Native(s)
	b = testenv.Must(stalling.Start(s.ctx, s.scope, 1, hangIn, sim.Workers(1, append(opts, worker.Output(nil))...), sim.StepTimeout(30*s.timeout)))
	// On a busy machine the first reset, which maps the arrays, may meet the timeout.
	testenv.Until(s, "it has been reset", func() bool { return b.Reset(s.ctx, 0) == nil })
	return b, b.Observations()[0]
}

func (s *scene) failStep(b *sim.Batch[int, int], action int) {
	b.Actions()[0] = action
	require.Error(s, b.Step(s.ctx))
}

// busyThread returns a scope whose thread is stuck until the call has returned.
func (s *scene) busyThread(before func(*lifecycle.Scope)) *lifecycle.Scope {
	gpu := s.scope.Child("gpu", lifecycle.OnThread())
	before(gpu)
	inside, free := make(chan struct{}), make(chan struct{})
	testenv.Go(func() error { return gpu.DoOnThread(func() error { close(inside); <-free; return nil }) })
	testenv.Recv(s, inside)
	s.afterCall(func() { close(free) })
	return gpu
}

func TestSim(t *testing.T) {
	const all = byContext | byOwner | byTimeout
	runRows(t, []row{
		{"Start", "slow to start", byContext | byOwner, func(s *scene) func() error {
			slow, begin := s.slowStarts()
			begin()
			return func() error { return second(stalling.Start(s.ctx, s.scope, 2, "", sim.Workers(2, slow))) }
		}},
		{"Start", "stuck in a constructor", byContext | byOwner, func(s *scene) func() error {
			testenv.Native(s)
			s.reached = func() bool { return callStackHas("sim.(*remote[...]).open") }
			return func() error { return second(stalling.Start(s.ctx, s.scope, 1, "open", sim.Workers(1))) }
		}},
		{"Start", "busy thread", byContext | byOwner, func(s *scene) func() error {
			gpu := s.busyThread(func(*lifecycle.Scope) {})
			return func() error { return second(stalling.Start(s.ctx, gpu, 1, "")) }
		}},
		{"Step", "busy thread", byContext | byOwner, func(s *scene) func() error {
			var b *sim.Batch[int, int]
			s.busyThread(func(gpu *lifecycle.Scope) {
				b = testenv.Must(stalling.Start(s.ctx, gpu, 1, ""))
				testenv.Check(b.Reset(s.ctx, 0))
			})
			return func() error { return b.Step(s.ctx) }
		}},
		{"Step", "stopped", all, func(s *scene) func() error {
			b, pid := s.batch("")
			s.stopProcess(pid)
			return func() error { return b.Step(s.ctx) }
		}},
		{"Step", "stuck in a release", all, func(s *scene) func() error {
			b, _ := s.batch("close", worker.Grace(0))
			b.Actions()[0] = actionFail
			s.reached = func() bool { return callStackHas("sim.(*remote[...]).close") }
			return func() error { return b.Step(s.ctx) }
		}},
		{"Receive", "stopped", all, func(s *scene) func() error {
			b, pid := s.batch("")
			s.stopProcess(pid)
			testenv.Check(b.Send(s.ctx, 0))
			s.afterCall(func() { _ = syscall.Kill(pid, syscall.SIGCONT) }) // The timeout has killed it.
			return func() error { return second(b.Receive(s.ctx, 1)) }
		}},
		{"Receive", "busy thread", byContext | byOwner, func(s *scene) func() error {
			var b *sim.Batch[int, int]
			s.busyThread(func(gpu *lifecycle.Scope) {
				b = testenv.Must(stalling.Start(s.ctx, gpu, 1, ""))
				testenv.Check(errors.Join(b.Reset(s.ctx, 0), b.Send(s.ctx, 0)))
			})
			return func() error { return second(b.Receive(s.ctx, 1)) }
		}},
		{"Method.Call", "stuck in the method", all, func(s *scene) func() error {
			b, _ := s.batch("", worker.Grace(0))
			s.reached = func() bool { return callStackHas("sim.(*Method[...]).invoke") }
			return func() error { return second(stallingMethod.Call(s.ctx, b, 0, 0)) }
		}},
		{"Reset", "stopped before an environment is made", all, func(s *scene) func() error {
			b, pid := s.batch("", worker.Queue(1))
			s.failStep(b, actionFail)
			s.stopProcess(pid)
			return func() error { return b.Reset(s.ctx, 0) }
		}},
		{"Reset", "slow to start", byContext | byOwner, func(s *scene) func() error {
			slow, begin := s.slowStarts()
			b, _ := s.batch("", slow)
			s.failStep(b, actionExit)
			begin()
			return func() error { return b.Reset(s.ctx, 0) }
		}},
	})
}

// callStackHas reports whether any goroutine is inside the named function.
func callStackHas(function string) bool { return bytes.Contains(allStacks(), []byte(function)) }

func TestClosingAnEnvironmentHasGraceAndIsNamedWhenItTakesLonger(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	b := testenv.Must(stalling.Start(t.Context(), lifecycle.NewTestScope(t), 1, "close",
		sim.Workers(1, worker.Grace(time.Second)), sim.StepTimeout(time.Second/2), sim.RestartAbove(lifecycle.Usage{FDs: 1})))
	b.Actions()[0] = actionLeak
	for range 3 {
		require.NoError(t, errors.Join(b.Reset(t.Context(), 0), b.Step(t.Context())))
	}
	err := b.Close()
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.ErrorContains(t, err, "closing environment 0 took over 1s")
}
