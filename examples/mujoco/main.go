//go:build mujoco

// Mujoco runs a batch of rollouts on the MuJoCo physics engine, and reports steps
// a second. The binding is package mj. It needs Debian's libmujoco-dev:
//
//	go run -tags mujoco ./examples/mujoco
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/examples/mujoco/mj"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

type settings struct {
	model                string
	envs, workers, steps int
}

func main() {
	worker.Main()
	var c settings
	flag.StringVar(&c.model, "model", "", "MJCF or URDF `file` (default: a cart and pole)")
	flag.IntVar(&c.envs, "envs", 64, "number of environments")
	flag.IntVar(&c.workers, "workers", 2, "number of worker processes; 0 runs them in this one")
	flag.IntVar(&c.steps, "n", 10_000, "steps of each environment")
	flag.Parse()
	err := lifecycle.Run("run", func(s *lifecycle.Scope) error { return run(context.Background(), s, os.Stdout, c) })
	if err != nil {
		fmt.Fprintln(os.Stderr, "mujoco:", err)
		os.Exit(1)
	}
}

// writeCartPole puts the built-in model in a file that lasts as long as s.
func writeCartPole(s *lifecycle.Scope) (path string, err error) {
	dir, err := os.MkdirTemp("", "model")
	if err != nil {
		return "", err
	}
	if _, err := s.Defer("model directory", func() error { return os.RemoveAll(dir) }); err != nil {
		return "", err
	}
	path = filepath.Join(dir, "cartpole.xml")
	return path, os.WriteFile(path, mj.CartPole, 0o600)
}

func run(ctx context.Context, s *lifecycle.Scope, w io.Writer, c settings) (err error) {
	if c.steps < 1 {
		return fmt.Errorf("-n is %d; ask for one step or more", c.steps)
	}
	if c.model == "" {
		if c.model, err = writeCartPole(s); err != nil {
			return err
		}
	}
	envs, err := mj.Env.Start(ctx, s, c.envs, mj.Config{Model: c.model, MaxSteps: 500}, sim.Workers(c.workers))
	if err != nil {
		return err
	}
	if err := envs.Reset(ctx, 1); err != nil {
		return err
	}

	policy, episodes, reward, began := rand.New(rand.NewPCG(1, 2)), 0, 0.0, time.Now()
	for step := 1; step <= c.steps; step++ {
		actions := envs.Actions()
		for i := range actions {
			actions[i] = 2*policy.Float64() - 1
		}
		if err := envs.Step(ctx); err != nil {
			return err
		}
		for i := range envs.Len() {
			reward += envs.Outcome(i).Reward
			if envs.Outcome(i).Done() {
				episodes++
			}
		}
		census.Progress(w, step, c.steps, "steps")
	}
	total := float64(c.steps * c.envs)
	fmt.Fprintf(w, "\n%s steps a second; %d episodes; mean reward %.6f a step\n",
		census.Number(int(total/time.Since(began).Seconds())), episodes, reward/total)
	return nil
}
