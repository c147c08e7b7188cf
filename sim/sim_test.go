//go:build linux || darwin || windows

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

func TestMain(m *testing.M) {
	testenv.Play(serving)
	worker.Main()
	testenv.ShareSettings()
	testenv.OverlapWaits()
	lifecycle.VerifyTestMain(m)
}

// A frame says all about the episode that it is from.
type frame struct {
	Seed         uint64
	Steps        int
	Sum          int32
	Pid          int
	ModelLoad    int64
	Index, Level int
}

// Actions below zero make the environment misbehave.
const fail, panics, crash, hang, gated = -1, -2, -3, -4, -5

type settings struct {
	Leak   string
	Opened *shm.Array[atomic.Int32] // counts constructors across processes
	FailAt int32
	Gates  *shm.Array[atomic.Int32] // holds a gated step until its environment's is one, and then counts it
}

type walk struct {
	settings
	frame
}

var loads atomic.Int64

var walker = sim.Define("walk", func(s *lifecycle.Scope, c settings) (sim.Env[int32, frame], error) {
	if c.Opened != nil && c.Opened.Data()[0].Add(1) == c.FailAt {
		return nil, io.ErrUnexpectedEOF
	}
	model, err := sim.Shared(s, "model", func(*lifecycle.Scope) (int64, error) { return loads.Add(1), nil })
	return &walk{c, frame{Pid: os.Getpid(), ModelLoad: model, Index: sim.Index(s)}}, err
})

func (*walk) Sizes() (int, int) { return 1, 1 }

func (w *walk) Reset(seed uint64, obs []frame) error {
	w.Seed, w.Steps, w.Sum = seed, 0, 0
	obs[0] = w.frame
	return leak(w.Leak)
}

func length(seed uint64) int { return 2 + int(seed%5) }

func (w *walk) Step(action []int32, obs []frame) (sim.Outcome, error) {
	switch action[0] {
	case fail:
		return sim.Outcome{Reward: 9}, io.EOF
	case panics:
		panic("boom")
	case crash:
		fmt.Fprintln(os.Stderr, "engine: assertion failed")
		abort()
		fallthrough
	case hang:
		time.Sleep(time.Hour)
	case gated:
		for gate := &w.Gates.Data()[w.Index]; !gate.CompareAndSwap(1, 2); {
			time.Sleep(time.Millisecond)
		}
	}
	w.Steps++
	w.Sum += action[0]
	obs[0] = w.frame
	done := w.Steps == length(w.Seed)
	return sim.Outcome{Reward: float64(w.Sum), Terminated: done && w.Seed%2 == 0, Truncated: done && w.Seed%2 == 1}, nil
}

type progress struct {
	Steps int `sim:"steps"`
	Even  bool
}

func (w *walk) Info() progress { return progress{w.Steps, w.Seed%2 == 0} }

var walkInfo = sim.DefineInfo(walker, (*walk).Info)

type batch = *sim.Batch[int32, frame]

func workers(n int) sim.Option { return sim.Workers(n, worker.Output(nil)) }

// possible leaves out the numbers of workers that this system cannot have.
func possible(counts ...int) []int {
	return slices.DeleteFunc(counts, func(n int) bool { return n > 0 && !hasWorkers })
}

// needWorkers skips a test that needs n workers, if this system cannot have them.
func needWorkers(t testing.TB, n int) {
	if len(possible(n)) == 0 {
		t.Skip("this system has no workers")
	}
}

// someWorkers is one, or none where there can be none.
var someWorkers = workers(slices.Max(possible(0, 1)))

func checked(t *testing.T) *lifecycle.Scope {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	return lifecycle.NewTestScope(t)
}

func started(t *testing.T, n int, c settings, opts ...sim.Option) batch {
	b, err := walker.Start(t.Context(), checked(t), n, c, opts...)
	require.NoError(t, err)
	require.NoError(t, b.Reset(t.Context(), 10))
	return b
}

func second(_ any, err error) error { return err }

// describe returns all of environment i's latest step that must not depend on where or how it ran.
func describe(b batch, i int) string {
	o, final := b.Observation(i)[0], -1
	if last := b.FinalObservation(i); last != nil {
		final = last[0].Steps
	}
	return fmt.Sprint(o.Index, o.Level, o.Seed, b.Seed(i), o.Steps, o.Sum, b.Outcome(i), final, walkInfo.Of(b, i), walkInfo.Final(b, i))
}

// trajectory steps b with seeded actions, and returns all that must not depend on
// where it ran.
func trajectory(t *testing.T, b batch, steps int) (log []string) {
	random := rand.New(rand.NewPCG(1, 1))
	for range steps {
		for i := range b.Actions() {
			b.Actions()[i] = random.Int32N(10)
		}
		require.NoError(t, b.Step(t.Context()))
		for i := range b.Len() {
			log = append(log, describe(b, i))
		}
	}
	require.NoError(t, b.Close())
	return log
}

func TestSameResultsWhereverItRuns(t *testing.T) {
	for _, mode := range []sim.ResetMode{sim.NextStep, sim.SameStep} {
		want := trajectory(t, started(t, 7, settings{}, sim.AutoReset(mode)), 60)
		for _, n := range possible(0, 1, 3, 100) {
			assert.Equal(t, want, trajectory(t, started(t, 7, settings{}, sim.AutoReset(mode), workers(n)), 60))
		}
	}
}

func TestAutomaticResetIsGymnasiums(t *testing.T) {
	const next uint64 = 614480483733483466 // SplitMix64's first output for the seed 10
	for mode, want := range map[sim.ResetMode][]string{
		sim.NextStep: {"10 1 {1 false false} []", "10 2 {2 true false} [2]", fmt.Sprint(next, " 0 {0 false false} []")},
		sim.SameStep: {"10 1 {1 false false} []", fmt.Sprint(next, " 0 {2 true false} [2]"), fmt.Sprint(next, " 1 {1 false false} []")},
	} {
		b := started(t, 2, settings{}, sim.AutoReset(mode))
		assert.EqualValues(t, 11, b.Observation(1)[0].Seed)
		for _, step := range want {
			require.NoError(t, errors.Join(b.SetAction(0, []int32{1}), b.Step(t.Context())))
			var final []int
			for _, f := range b.FinalObservation(0) {
				final = append(final, f.Steps)
			}
			assert.Equal(t, step, fmt.Sprint(b.Observation(0)[0].Seed, b.Observation(0)[0].Steps, b.Outcome(0), final))
		}
	}
}

func TestFailureTakesOnlyThoseBesideIt(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	for name, c := range map[string]struct {
		action  int32
		workers int
		lost    []int
		want    string
	}{
		"error here":        {fail, 0, []int{3}, "environment 3: EOF"},
		"panic here":        {panics, 0, []int{3}, "panic: boom"},
		"error in a worker": {fail, 2, []int{3}, `environment 3: worker 1 \(pid \d+\): EOF`},
		"panic in a worker": {panics, 2, []int{3}, "panic: boom"},
		"crash":             {crash, 2, []int{2, 3}, `(?s)environments 2 3: worker 1 .* signal 6 .*assertion failed`},
		"hang":              {hang, 2, []int{2, 3}, "worker 1 .*took over 1s, so the worker was killed"},
	} {
		t.Run(name, func(t *testing.T) {
			needWorkers(t, c.workers)
			b := started(t, 4, settings{}, workers(c.workers), sim.StepTimeout(map[int32]time.Duration{hang: time.Second}[c.action]))
			b.Action(3)[0] = c.action
			for step := 1; step <= 2; step++ {
				err := b.Step(t.Context())
				var e *sim.Error
				require.ErrorAs(t, err, &e)
				assert.Equal(t, c.lost, e.Envs)
				assert.Regexp(t, c.want, err.Error())
				assert.Equal(t, step, b.Observation(1)[0].Steps)
			}
			b.Action(3)[0] = 0
			for k, i := range c.lost {
				var e *sim.Error
				require.ErrorAs(t, b.Step(t.Context()), &e)
				assert.Equal(t, c.lost[k:], e.Envs)
				assert.Equal(t, []any{[]frame(nil), frame{}, sim.Outcome{}}, []any{b.Observation(i), b.Observations()[i], b.Outcome(i)})
				assert.Error(t, b.Err(i))
				require.NoError(t, b.ResetOne(t.Context(), i, 77))
			}
			require.NoError(t, errors.Join(b.Step(t.Context()), b.Err(3)))
			assert.Equal(t, []any{uint64(77), 1}, []any{b.Observation(3)[0].Seed, b.Observation(3)[0].Steps})
		})
	}
}

func TestSingleEnvironmentsInAPool(t *testing.T) {
	s := checked(t)
	type env = *sim.Instance[int32, frame]
	envs := testenv.Must(pool.New(s, pool.Config[env]{Max: 1, New: func(ctx context.Context, s *lifecycle.Scope) (env, error) {
		return walker.StartOne(ctx, s, settings{}, someWorkers)
	}}))
	for seed := range uint64(3) {
		require.NoError(t, s.Run("episode", func(s *lifecycle.Scope) error {
			e := testenv.Must(envs.Get(t.Context(), s)).Value()
			obs, err := e.Reset(t.Context(), seed)
			for outcome := (sim.Outcome{}); err == nil && !outcome.Done(); {
				obs, outcome, err = e.Step(t.Context(), []int32{2})
			}
			assert.EqualValues(t, 2*length(seed), obs[0].Sum)
			_, _, late := e.Step(t.Context(), []int32{2})
			assert.ErrorContains(t, late, "has ended; reset it first")
			return err
		}))
	}
	assert.EqualValues(t, 1, envs.Stats().Created)
}

func TestConstructorThatFailsForOneOf64LeavesNothing(t *testing.T) {
	s := checked(t)
	for _, n := range possible(0, 2, 8) {
		c := settings{Opened: testenv.Must(shm.NewArray[atomic.Int32](s, nil)), FailAt: 40}
		home := s.Child("home")
		_, err := walker.Start(t.Context(), home, 64, c, workers(n))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Regexp(t, `^start \S+/walk: environment \d+: [^;]*$`, err.Error())
		assert.Empty(t, home.Snapshot().Entries)
	}
}

var (
	pointers = sim.Define("pointers", func(*lifecycle.Scope, int) (sim.Env[int, string], error) { return nil, nil })
	absent   = sim.Define("absent", func(*lifecycle.Scope, func()) (sim.Env[int, int], error) { return nil, nil })
)

func TestBadInputIsAnErrorAndStepsNothing(t *testing.T) {
	s, ctx := checked(t), t.Context()
	b := testenv.Must(walker.Start(ctx, s, 2, settings{}))
	start := func(n int, opt sim.Option) error { return second(walker.Start(ctx, s, n, settings{}, opt)) }
	require.NoError(t, b.ResetOne(ctx, 0, 1))
	for want, errs := range map[string][]error{
		"environment 1 has not been reset": {b.Step(ctx)},
		"has 2 elements; give the 1":       {b.SetAction(0, []int32{1, 2})},
		"no environment 2":                 {b.SetAction(2, nil), b.ResetOne(ctx, 2, 0), b.Err(2)},
		"has 0 environments":               {start(0, nil)},
		"is negative":                      {start(1, sim.Workers(-1)), start(1, sim.StepTimeout(-1))},
		"measures only":                    {start(1, sim.RestartAbove(lifecycle.Usage{Processes: 1}))},
		"no ResetMode":                     {start(1, sim.AutoReset(7))},
		"holds a Go pointer":               {second(pointers.Start(ctx, s, 1, 0))},
		"returned no environment":          {second(absent.StartOne(ctx, s, nil))},
		"function is nil":                  {second(sim.Shared[int](s, "key", nil))},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.Zero(t, b.Observation(0)[0].Steps)
	assert.Equal(t, [][]frame{nil, nil}, [][]frame{b.Observation(1), b.Observation(-1)})

	require.NoError(t, b.Close())
	for _, err := range []error{b.Step(ctx), b.Reset(ctx, 0), b.SetAction(0, []int32{1})} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	}
	assert.Nil(t, b.Action(0))
	lifecycle.AssertEmpty(t, s)
}

func TestEverySystemCallMayFail(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.Off)
	where := someWorkers
	if race.Enabled {
		where = nil // It would take ten seconds to start a worker for each call, and every other build does that.
	}
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		return second(walker.Start(t.Context(), s, 1, settings{}, where, sim.AutoReset(sim.SameStep)))
	}, nil)
}
