//go:build mujoco

package mj

import (
	"math/rand/v2"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

// Config describes an environment.
type Config struct {
	Model    string // the path of its file
	MaxSteps int    // when an episode is truncated; zero for never
}

// Env is the task of keeping any model still. An action is its controls, and an
// observation its positions followed by its velocities.
var Env = sim.Define("mujoco", func(s *lifecycle.Scope, c Config) (sim.Env[float64, float64], error) {
	model, err := sim.Shared(s, "model", func(s *lifecycle.Scope) (*Model, error) { return LoadModel(s, c.Model) })
	if err != nil {
		return nil, err
	}
	data, err := model.NewData(s)
	if err != nil {
		return nil, err
	}
	return &env{Config: c, model: model, data: data}, nil
})

type env struct {
	Config
	model *Model
	data  *Data
	steps int
}

func (e *env) Sizes() (action, observation int) {
	return e.model.Controls, e.model.Positions + e.model.Velocities
}

// Nudge sets small velocities that depend only on the seed.
func Nudge(velocity []float64, seed uint64) {
	var random rand.PCG
	random.Seed(seed, 0)
	for i := range velocity {
		velocity[i] = float64(int64(random.Uint64())>>11) / (10 << 52)
	}
}

func (e *env) Reset(seed uint64, obs []float64) error {
	e.steps = 0
	return e.data.Use(func(s *State) error {
		s.Reset()
		Nudge(s.Velocity, seed)
		copy(obs[copy(obs, s.Position):], s.Velocity)
		return nil
	})
}

func (e *env) Step(action, obs []float64) (outcome sim.Outcome, err error) {
	e.steps++
	outcome.Truncated = e.steps == e.MaxSteps
	err = e.data.Use(func(s *State) error {
		copy(s.Control, action)
		outcome.Terminated = !s.Step()
		copy(obs[copy(obs, s.Position):], s.Velocity)
		for _, v := range s.Velocity {
			outcome.Reward -= v * v
		}
		return nil
	})
	return outcome, err
}
