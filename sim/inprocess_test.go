//go:build linux || darwin || windows

package sim_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

// A reporter calls a function of the test's in each Reset and Step, and observes a one.
type reporter struct{}

var onEnvironment func()

func (reporter) Sizes() (int, int) { return 1, 1 }

func (reporter) Reset(_ uint64, obs []int) error {
	onEnvironment()
	obs[0] = 1
	return nil
}

func (r reporter) Step(_, obs []int) (sim.Outcome, error) { return sim.Outcome{}, r.Reset(0, obs) }

var reporting = sim.Define("reporting", func(*lifecycle.Scope, int) (sim.Env[int, int], error) { return reporter{}, nil })

// atSecondEnvironment has fn called inside the second Reset or Step from now.
func atSecondEnvironment(fn func()) {
	calls := 0
	onEnvironment = func() {
		calls++
		if calls == 2 {
			fn()
		}
	}
}

func TestContextEndsARoundInThisProcessBetweenEnvironments(t *testing.T) {
	s := checked(t)
	for _, s := range []*lifecycle.Scope{s, s.Child("thread", lifecycle.OnThread())} {
		b := testenv.Must(reporting.Start(t.Context(), s, 4, 0))
		for _, round := range []func(context.Context) error{func(ctx context.Context) error { return b.Reset(ctx, 0) }, b.Step} {
			ctx, cancel := context.WithCancel(t.Context())
			atSecondEnvironment(cancel)
			assert.ErrorIs(t, round(ctx), context.Canceled)
			assert.Equal(t, []int{1, 1, 0, 0}, b.Observations())
			assert.NoError(t, b.Err(1))
			assert.ErrorIs(t, b.Err(2), context.Canceled)
			require.NoError(t, b.Reset(t.Context(), 0))
			require.NoError(t, b.Step(t.Context()))
		}
	}
}

func TestCloseEndsARoundInThisProcessBetweenEnvironments(t *testing.T) {
	b := testenv.Must(reporting.Start(t.Context(), checked(t), 4, 0))
	var closed <-chan error
	atSecondEnvironment(func() {
		closed = testenv.Go(b.Close)
		testenv.Until(t, "Close interrupts the batch", func() bool { return sim.Interrupted(b) })
	})
	assert.ErrorIs(t, b.Reset(t.Context(), 0), lifecycle.ErrClosed)
	assert.NoError(t, testenv.Recv(t, closed))
}

func TestStepThatCannotReachItsThreadChangesNothing(t *testing.T) {
	thread := checked(t).Child("thread", lifecycle.OnThread())
	b := testenv.Must(walker.Start(t.Context(), thread, 1, settings{}))
	require.NoError(t, b.Reset(t.Context(), 10))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, thread.DoOnThread(func() error { return <-testenv.Go(func() error { return b.Step(ctx) }) }), context.DeadlineExceeded)
	require.NoError(t, b.Step(t.Context()))
	assert.Equal(t, 1, b.Observation(0)[0].Steps)
}

func TestBatchMadeOutsideABubbleWorksInsideAndAfter(t *testing.T) {
	s := checked(t)
	for _, s := range []*lifecycle.Scope{s, s.Child("thread", lifecycle.OnThread())} {
		for _, n := range possible(0, 1, 2) {
			action := []int32{panics, crash, hang}[n]
			timeout := map[int32]time.Duration{hang: time.Second / 2}[action]
			b := testenv.Must(walker.Start(t.Context(), s, 2, settings{}, workers(min(n, 1)), sim.StepTimeout(timeout)))
			synctest.Test(t, func(t *testing.T) {
				require.NoError(t, b.Reset(t.Context(), 0))
				b.Actions()[0] = action
				assert.Error(t, b.Step(t.Context()))
				b.Actions()[0] = 0
				assert.NoError(t, errors.Join(b.Reset(t.Context(), 0), b.Step(t.Context())))
			})
			trajectory(t, b, 10)
		}
	}
}

func TestStepAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	testenv.Tracing(t, tracing.Off)
	for _, n := range possible(0, 2) {
		b := started(t, 4, settings{}, workers(n), sim.StepTimeout(time.Hour))
		ctx := t.Context()
		assert.Zero(t, testing.AllocsPerRun(200, func() { testenv.Check(b.Step(ctx)) }))

		for _, mode := range []sim.ResetMode{sim.NextStep, sim.SameStep} {
			b := started(t, 4, settings{}, workers(n), sim.StepTimeout(time.Hour), sim.AutoReset(mode))
			require.NoError(t, b.Send(ctx, 0, 1, 2, 3))
			assert.Zero(t, testing.AllocsPerRun(100, func() {
				for range 8 { // Some episodes end in each run.
					got := testenv.Must(b.Receive(ctx, 2))
					testenv.Check(b.Send(ctx, got[0], got[1]))
				}
			}))
		}
	}
}

func TestNilAndZeroValuesGiveAnErrorOrNothing(t *testing.T) {
	testenv.CallUnmade[sim.Kind[int, int, int]](t, checked(t), 1)
	testenv.CallUnmade[sim.Batch[int, int]](t)
	testenv.CallUnmade[sim.Instance[int, int]](t)
	testenv.CallUnmade[sim.Error](t)
	testenv.CallUnmade[sim.Info[int, int, int]](t)
	testenv.CallUnmade[sim.Method[int, int, int, int]](t)
	assert.Nil(t, sim.DefineInfo((*sim.Kind[int, int32, frame])(nil), (*walk).Info))
	assert.Nil(t, sim.DefineMethod(new(sim.Kind[int, int32, frame]), "level", (*walk).SetLevel))
	assert.Equal(t, -1, sim.Index(nil))
}
