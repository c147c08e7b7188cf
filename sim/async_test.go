//go:build linux || darwin || windows

package sim_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

func TestEachEnvironmentGivesWhatItWouldInLockstep(t *testing.T) {
	const n, steps = 5, 40
	action := func(i, step int) int32 { return int32((7*i + 3*step) % 10) }
	for _, mode := range []sim.ResetMode{sim.NextStep, sim.SameStep} {
		var want [n][]string
		b := started(t, n, settings{}, sim.AutoReset(mode))
		for step := range steps {
			for i := range n {
				b.Actions()[i] = action(i, step)
			}
			require.NoError(t, b.Step(t.Context()))
			for i := range n {
				want[i] = append(want[i], describe(b, i))
			}
		}

		onThread := testenv.Must(walker.Start(t.Context(), checked(t).Child("thread", lifecycle.OnThread()), n, settings{}, sim.AutoReset(mode)))
		require.NoError(t, onThread.Reset(t.Context(), 10))
		batches := []batch{started(t, n, settings{}, sim.AutoReset(mode)), onThread}
		if hasWorkers {
			leaky := started(t, n, settings{Leak: "descriptors"}, sim.AutoReset(mode), workers(2), sim.RestartAbove(lifecycle.Usage{FDs: 8}))
			defer func() { assert.Positive(t, leaky.Restarts()) }()
			batches = append(batches, started(t, n, settings{}, sim.AutoReset(mode), workers(2)), leaky)
		}
		for _, b := range batches {
			var got [n][]string
			random := rand.New(rand.NewPCG(5, 6))
			for back, pending := random.Perm(n), 0; ; {
				for _, i := range back {
					if len(got[i]) < steps {
						b.Actions()[i] = action(i, len(got[i]))
						require.NoError(t, b.Send(t.Context(), i))
						pending++
					}
				}
				if pending == 0 {
					break
				}
				asked := 1 + random.IntN(n)
				back = testenv.Must(b.Receive(t.Context(), asked))
				require.Len(t, back, min(asked, pending))
				pending -= len(back)
				for _, i := range back {
					got[i] = append(got[i], describe(b, i))
				}
			}
			assert.Equal(t, want, got)
		}
	}
}

func TestOthersInAWorkerMayBeResetOrCalledWhileOneIsUnderWay(t *testing.T) {
	for _, n := range possible(0, 1) {
		b := started(t, 3, settings{}, workers(n))
		require.NoError(t, b.Send(t.Context(), 1))
		require.NoError(t, errors.Join(b.ResetSome(t.Context(), []int{2, 0}, []uint64{7, 8}), level.Set(t.Context(), b, 0, 3)))
		assert.Equal(t, []int{1}, testenv.Must(b.Receive(t.Context(), 3)))
		assert.Equal(t, []uint64{8, 11, 7}, []uint64{b.Observation(0)[0].Seed, b.Observation(1)[0].Seed, b.Observation(2)[0].Seed})
		assert.Equal(t, 1, b.Observation(1)[0].Steps)
	}
}

func TestFailedEnvironmentsAreReceivedWithTheirError(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	for name, c := range map[string]struct {
		action  int32
		workers int
		lost    []int
		want    string
	}{
		"error here":        {fail, 0, []int{2}, "EOF"},
		"error in a worker": {fail, 2, []int{2}, "worker 1 .*EOF"},
		"crash":             {crash, 2, []int{2, 3}, "(?s)worker 1 .*assertion failed"},
		"hang":              {hang, 2, []int{2, 3}, "took over 1s"},
	} {
		t.Run(name, func(t *testing.T) {
			needWorkers(t, c.workers)
			b := started(t, 4, settings{}, workers(c.workers), sim.StepTimeout(map[int32]time.Duration{hang: time.Second}[c.action]))
			b.Action(2)[0] = c.action
			require.NoError(t, b.Send(t.Context(), 0, 1, 2, 3))
			// The others keep Receive from ever having to sleep.
			var err error
			for err == nil {
				var got []int
				if got, err = b.Receive(t.Context(), 1); err == nil {
					require.NoError(t, b.Send(t.Context(), got...))
				}
			}
			var e *sim.Error
			require.ErrorAs(t, err, &e)
			assert.Equal(t, []int{2}, e.Envs) // Any other that was lost has yet to be received.
			assert.Regexp(t, c.want, err.Error())
			rest, _ := b.Receive(t.Context(), 4)
			assert.ElementsMatch(t, []int{0, 1, 3}, rest)

			require.NoError(t, b.Send(t.Context(), 2))
			got, again := b.Receive(t.Context(), 1)
			require.ErrorAs(t, again, &e)
			assert.Equal(t, [][]int{{2}, c.lost}, [][]int{got, e.Envs})
			b.Action(2)[0] = 0
			require.NoError(t, errors.Join(b.Reset(t.Context(), 0), b.Step(t.Context())))
		})
	}
}

func TestMisuseOfSendAndReceiveChangesNothing(t *testing.T) {
	b, ctx := started(t, 3, settings{}, sim.AutoReset(sim.Disabled), someWorkers), t.Context()
	assert.ErrorContains(t, second(b.Receive(ctx, 1)), "call Send first")
	for range length(10) {
		require.NoError(t, errors.Join(b.Send(ctx, 0), second(b.Receive(ctx, 1))))
	}
	require.NoError(t, errors.Join(b.Send(ctx, 1), b.Send(ctx)))
	for want, errs := range map[string][]error{
		"environment 1 has been sent": {b.Send(ctx, 2, 1), b.Reset(ctx, 0), b.ResetOne(ctx, 1, 0), b.SetAction(1, []int32{0}), level.Set(ctx, b, 1, 0)},
		"environment 0 has ended":     {b.Send(ctx, 2, 0), b.Step(ctx)},
		"2 is listed twice":           {b.Send(ctx, 2, 2), b.ResetSome(ctx, []int{2, 0, 2}, make([]uint64, 3))},
		"no environment 3":            {b.Send(ctx, 2, 3), b.ResetSome(ctx, []int{3}, []uint64{0}), level.Set(ctx, b, 3, 0)},
		"give each a seed":            {b.ResetSome(ctx, []int{2}, nil)},
		"ask for one or more":         {second(b.Receive(ctx, 0))},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.Equal(t, []int{1}, testenv.Must(b.Receive(ctx, 3)))
	assert.Equal(t, []any{uint64(12), 0}, []any{b.Seed(2), b.Observation(2)[0].Steps})

	require.NoError(t, errors.Join(b.Send(ctx, 1, 2), b.Close()))
	assert.ErrorIs(t, second(b.Receive(ctx, 1)), lifecycle.ErrClosed)
	assert.ErrorIs(t, b.Send(ctx, 1), lifecycle.ErrClosed)
}
