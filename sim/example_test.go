//go:build linux || darwin || windows

package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

// A corridor is an environment in which one walks until one reaches the end.
type corridor struct{ length, position int }

func (*corridor) Sizes() (action, observation int) { return 1, 1 }

func (c *corridor) Reset(seed uint64, obs []int) error {
	c.position = int(seed % 3)
	obs[0] = c.position
	return nil
}

func (c *corridor) Step(action, obs []int) (sim.Outcome, error) {
	c.position += action[0]
	obs[0] = c.position
	return sim.Outcome{Reward: -1, Terminated: c.position >= c.length}, nil
}

var corridors = sim.Define("corridor", func(_ *lifecycle.Scope, length int) (sim.Env[int, int], error) {
	return &corridor{length: length}, nil
})

func Example() {
	ctx := context.Background()
	err := lifecycle.Run("train", func(s *lifecycle.Scope) error {
		envs, err := corridors.Start(ctx, s, 3, 3) // add sim.Workers(2) to isolate them
		if err != nil {
			return err
		}
		copy(envs.Actions(), []int{1, 1, 1})
		for err = envs.Reset(ctx, 0); err == nil; err = envs.Step(ctx) {
			if fmt.Println(envs.Observations()); envs.Outcome(1).Done() {
				break
			}
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [0 1 2]
	// [1 2 3]
	// [2 3 1]
}
