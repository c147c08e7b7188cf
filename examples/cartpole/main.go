// Cartpole serves "cartpole" to Python. It behaves as Gymnasium's CartPole-v1 does.
//
//	go build -o cartpole ./examples/cartpole
//
//	envs = tenure.make_vec("./cartpole", "cartpole", num_envs=64, workers=2)
package main

import (
	"fmt"
	"math"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

func main() { sim.Serve(cartPoles) }

// A Config is what Python passes as config, such as {"max_episode_steps": 200}.
type Config struct {
	MaxEpisodeSteps   int  // is 500 if it is zero
	SuttonBartoReward bool // gives -1 for a fall and nothing else, in place of 1 for each step
}

var (
	cartPoles = sim.Define("cartpole", open)

	_ = sim.DefineMethod(cartPoles, "save", (*cartPole).save)
	_ = sim.DefineMethod(cartPoles, "restore", (*cartPole).restore)
	_ = sim.DefineMethod(cartPoles, "render", (*cartPole).render)
)

// These are the constants of Barto, Sutton and Anderson's problem, in SI units.
const (
	gravity    = 9.8
	poleMass   = 0.1
	totalMass  = 1 + poleMass
	halfLength = 0.5
	push       = 10
	tick       = 0.02

	maxPosition = 2.4
	maxAngle    = 12 * math.Pi / 180
)

// A State is all that changes in an episode.
type State struct {
	Position, Velocity, Angle, Spin float64
	Steps                           int
}

type cartPole struct {
	Config
	State
}

func open(_ *lifecycle.Scope, c Config) (sim.Env[int32, float32], error) {
	if c.MaxEpisodeSteps < 0 {
		return nil, fmt.Errorf("max_episode_steps is %d; it must be 1 or more", c.MaxEpisodeSteps)
	}
	if c.MaxEpisodeSteps == 0 {
		c.MaxEpisodeSteps = 500
	}
	return &cartPole{Config: c}, nil
}

func (*cartPole) Sizes() (action, observation int) { return 1, 4 }

func (*cartPole) Spaces() (action, observation sim.Space) {
	inf := math.Inf(1)
	return sim.Space{Choices: []int{2}}, sim.Space{
		Low:  []float64{-2 * maxPosition, -inf, -2 * maxAngle, -inf},
		High: []float64{2 * maxPosition, inf, 2 * maxAngle, inf},
	}
}

func (c *cartPole) Reset(seed uint64, obs []float32) error {
	random := newGenerator(seed)
	draw := func() float64 { return -0.05 + 0.1*random.float64() }
	c.State = State{Position: draw(), Velocity: draw(), Angle: draw(), Spin: draw()}
	c.observe(obs)
	return nil
}

func (c *cartPole) Step(action []int32, obs []float32) (sim.Outcome, error) {
	force := float64(push * (2*action[0] - 1))
	sin, cos := math.Sincos(c.Angle)
	drive := (force + poleMass*halfLength*c.Spin*c.Spin*sin) / totalMass
	turning := (gravity*sin - cos*drive) / (halfLength * (4.0/3 - poleMass*cos*cos/totalMass))
	acceleration := drive - poleMass*halfLength*turning*cos/totalMass

	c.Position += tick * c.Velocity
	c.Velocity += tick * acceleration
	c.Angle += tick * c.Spin
	c.Spin += tick * turning
	c.Steps++
	c.observe(obs)

	fell := math.Abs(c.Position) > maxPosition || math.Abs(c.Angle) > maxAngle
	outcome := sim.Outcome{Terminated: fell, Truncated: c.Steps >= c.MaxEpisodeSteps}
	if !c.SuttonBartoReward {
		outcome.Reward = 1
	} else if fell {
		outcome.Reward = -1
	}
	return outcome, nil
}

func (c *cartPole) observe(obs []float32) {
	obs[0], obs[1], obs[2], obs[3] = float32(c.Position), float32(c.Velocity), float32(c.Angle), float32(c.Spin)
}

func (c *cartPole) save(struct{}) (State, error) { return c.State, nil }

func (c *cartPole) restore(s State) (struct{}, error) {
	c.State = s
	return struct{}{}, nil
}
