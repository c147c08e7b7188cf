package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

// The figures are from Gymnasium 1.3.0. The tests in python/tests compare with Gymnasium itself.
func TestEpisodeIsThatOfCartPoleV1(t *testing.T) {
	exampletest.Begin(t)
	env, err := cartPoles.StartOne(t.Context(), lifecycle.NewTestScope(t), Config{MaxEpisodeSteps: 1})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float32{0.0273956, -0.00611216, 0.03585979, 0.0197368}, exampletest.Must(env.Reset(t.Context(), 42)), 1e-7)
	obs, outcome, err := env.Step(t.Context(), []int32{0})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float32{0.02727336, -0.20172954, 0.03625453, 0.32351476}, obs, 1e-7)
	assert.True(t, outcome.Reward == 1 && outcome.Truncated && !outcome.Terminated, outcome)
}
