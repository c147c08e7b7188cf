//go:build mujoco

package main

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/examples/mujoco/bare"
	"github.com/tenure/tenure/examples/mujoco/mj"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
	"github.com/tenure/tenure/sim"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

func begin(t *testing.T) (s *lifecycle.Scope, model string) {
	exampletest.Begin(t)
	s = lifecycle.NewTestScope(t)
	return s, exampletest.Must(writeCartPole(s))
}

func appendBits(log []uint64, values []float64) []uint64 {
	for _, v := range values {
		log = append(log, math.Float64bits(v))
	}
	return log
}

func TestTrajectoriesAreIdenticalBitForBit(t *testing.T) {
	const envs, steps, seed = 6, 400, 42
	s, model := begin(t)
	push := func(step, i int) float64 { return math.Sin(float64(step*(i+1)) / 40) }
	var want []uint64
	require.NoError(t, bare.With(model, envs, func(sims []bare.Sim) {
		for i := range sims {
			mj.Nudge(sims[i].Velocity, seed+uint64(i))
		}
		for step := range steps {
			for i, one := range sims {
				one.Control[0] = push(step, i)
				one.Step()
				want = appendBits(appendBits(want, one.Position), one.Velocity)
			}
		}
		assert.Greater(t, math.Abs(sims[0].Position[1]), 0.1, "the pole has moved")
	}))

	for _, workers := range []int{0, 1, 4} {
		b := exampletest.Must(mj.Env.Start(t.Context(), s, envs, mj.Config{Model: model}, sim.Workers(workers)))
		require.NoError(t, b.Reset(t.Context(), seed))
		var got []uint64
		for step := range steps {
			for i := range envs {
				b.Action(i)[0] = push(step, i)
			}
			require.NoError(t, b.Step(t.Context()))
			got = appendBits(got, b.Observations())
		}
		assert.Equal(t, want, got, "%d workers", workers)
	}
}

func TestViewsCannotOutliveTheModel(t *testing.T) {
	s, path := begin(t)
	model := exampletest.Must(mj.LoadModel(nil, path))
	before := s.Usage().Bytes
	scoped, unscoped := exampletest.Must(model.NewData(s)), exampletest.Must(model.NewData(nil))
	assert.Greater(t, s.Usage().Bytes, before+10_000)
	_, err := model.NewData(s.Child("small", lifecycle.Limit(lifecycle.Usage{Bytes: 1000})))
	assert.ErrorIs(t, err, lifecycle.ErrLimit)

	require.NoError(t, model.Close())
	for _, d := range []*mj.Data{scoped, unscoped} {
		assert.ErrorIs(t, d.Use(func(*mj.State) error { return nil }), lifecycle.ErrClosed)
		assert.NoError(t, d.Close())
	}
	_, err = model.NewData(s)
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
}

func TestBadModelGivesMuJoCosOwnMessage(t *testing.T) {
	s, path := begin(t)
	require.NoError(t, os.WriteFile(path, []byte(`<mujoco><worldbody><geom type="blob"/></worldbody></mujoco>`), 0o600))
	for model, want := range map[string]string{path: "invalid keyword: 'blob'", path + ".missing": "XML_ERROR_FILE_NOT_FOUND"} {
		for _, workers := range []int{0, 2} {
			assert.ErrorContains(t, run(t.Context(), s, new(strings.Builder), settings{model, 4, workers, 1}), want)
		}
	}
}

func TestRollout(t *testing.T) {
	s, _ := begin(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), s, &out, settings{envs: 4, workers: 2, steps: 1001}))
	assert.Contains(t, out.String(), "steps a second; 8 episodes")
}

func TestCreateAndFreeDoesNotGrow(t *testing.T) {
	s, path := begin(t)
	lifecycle.AssertNoGrowth(t, func() {
		model := exampletest.Must(mj.LoadModel(s, path))
		require.NoError(t, exampletest.Must(model.NewData(s)).Use(func(s *mj.State) error { s.Step(); return nil }))
		require.NoError(t, model.Close())
	}, lifecycle.Steps(80))
}

func TestABodyEndsWithItsData(t *testing.T) {
	s, path := begin(t)
	model, err := mj.LoadModel(s, path)
	require.NoError(t, err)
	data, err := model.NewData(s)
	require.NoError(t, err)
	_, err = data.Body(99)
	assert.ErrorContains(t, err, "there is no body 99")
	before := s.Usage()
	cart, err := data.Body(1)
	require.NoError(t, err)
	assert.Equal(t, before, s.Usage())

	require.NoError(t, data.Use(func(state *mj.State) error {
		state.Position[0] = 0.25
		state.Step()
		return nil
	}))
	position, err := cart.Position()
	require.NoError(t, err)
	assert.InDelta(t, 0.25, position[0], 1e-9)
	require.NoError(t, model.Close())
	_, err = cart.Position()
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
}
