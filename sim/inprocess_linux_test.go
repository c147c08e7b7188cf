package sim_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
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
