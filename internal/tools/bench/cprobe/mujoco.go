//go:build mujoco

package main

import (
	"context"
	"time"

	"github.com/tenure/tenure/examples/mujoco/mj"
	"github.com/tenure/tenure/lifecycle"
)

func init() {
	rollout = func(model string) (steps int, elapsed time.Duration, err error) {
		err = lifecycle.Run("rollout", func(s *lifecycle.Scope) error {
			ctx := context.Background()
			envs, err := mj.Env.Start(ctx, s, 64, mj.Config{Model: model, MaxSteps: 500})
			if err != nil {
				return err
			}
			err = envs.Reset(ctx, 0)
			for began := time.Now(); err == nil && elapsed < 500*time.Millisecond; elapsed = time.Since(began) {
				err = envs.Step(ctx)
				steps += envs.Len()
			}
			return err
		})
		return steps, elapsed, err
	}
}
