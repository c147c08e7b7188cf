//go:build cgo && linux

// Leakyengine plays episodes on a C engine that loses four descriptors and a
// mapping with every instance.
//
// By default the engine runs in a worker, which is replaced between episodes
// whenever it has leaked too much, and the run finishes. With -inprocess it runs
// out of descriptors:
//
//	ulimit -n 1024; go run ./examples/leakyengine -inprocess
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/examples/leakyengine/engine"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace" // so that the report names C functions
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

const episodeSteps = 100

// A game makes a new instance of the engine for each episode.
type game struct {
	scope  *lifecycle.Scope
	assets string
	engine *engine.Engine
	steps  int
}

var games = sim.Define("game", func(s *lifecycle.Scope, assets string) (sim.Env[int32, engine.Frame], error) {
	return &game{scope: s, assets: assets}, nil
})

func (*game) Sizes() (action, observation int) { return 1, 1 }

func (g *game) Reset(seed uint64, obs []engine.Frame) (err error) {
	if err := g.engine.Close(); err != nil {
		return err
	}
	g.steps, obs[0] = 0, engine.Frame{}
	g.engine, err = engine.New(g.scope, g.assets, seed)
	return err
}

func (g *game) Step(action []int32, obs []engine.Frame) (sim.Outcome, error) {
	g.steps++
	reward, err := g.engine.Step(action[0], &obs[0])
	return sim.Outcome{Reward: reward, Truncated: g.steps == episodeSteps}, err
}

func main() {
	worker.Main()
	n := flag.Int("n", 1000, "number of episodes")
	inProcess := flag.Bool("inprocess", false, "run the engine in this process, where nothing contains it")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *n, *inProcess); err != nil {
		fmt.Fprintln(os.Stderr, "leakyengine:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, n int, inProcess bool) error {
	if n < 1 {
		return fmt.Errorf("-n is %d; ask for one episode or more", n)
	}
	// Before the first count, because ctrace loads a library for its first check.
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	defer check.Finish()
	var limit syscall.Rlimit
	ledger, err := census.Open()
	if err := errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil {
		return err
	}
	assets, err := os.MkdirTemp("", "assets")
	if err != nil {
		return err
	}
	opts := []sim.Option{sim.Workers(1), sim.RestartAbove(lifecycle.Usage{FDs: int(min(limit.Cur/2, 512))})}
	if inProcess {
		opts = nil
	}

	err = lifecycle.Run("run", func(s *lifecycle.Scope) error {
		if err := engine.WriteAssets(assets); err != nil {
			return err
		}
		envs, err := games.Start(ctx, s, 1, assets, opts...)
		if err != nil {
			return err
		}
		return errors.Join(play(ctx, w, envs, n), ledger.Sample())
	})
	if report := check.Finish(); !report.Clean() {
		fmt.Fprintf(w, "\n%s\n\n", report)
		err = errors.Join(err, errors.New("the engine leaks into this process; run it without -inprocess"))
	}
	if err := errors.Join(err, os.RemoveAll(assets)); err != nil {
		return err
	}
	return ledger.Settle(w)
}

func play(ctx context.Context, w io.Writer, envs *sim.Batch[int32, engine.Frame], n int) error {
	total := 0.0
	for episode := 1; episode <= n; episode++ {
		err := envs.Reset(ctx, uint64(episode))
		for step := int32(0); err == nil && !envs.Outcome(0).Done(); step++ {
			envs.Action(0)[0] = step % 4
			err = envs.Step(ctx)
			total += envs.Outcome(0).Reward
		}
		if err != nil {
			return fmt.Errorf("episode %d: %w", episode, err)
		}
		census.Progress(w, episode, n, "episodes")
	}
	fmt.Fprintf(w, "\ntotal reward %.0f; the worker was replaced %d times\n", total, envs.Restarts())
	return nil
}
