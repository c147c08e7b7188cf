package main

import (
	_ "embed"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

func environmentComparisons() (list []comparison) {
	add := func(envs, workers int, faster float64) {
		list = append(list, comparison{
			work:     fmt.Sprintf("step %s on %s", units.Count(int64(envs), "empty environment"), units.Count(int64(workers), "worker")),
			peerName: "Gymnasium `AsyncVectorEnv`", faster: faster, maxAllocs: allocs(0),
			ours: stepEmpty(envs, workers), peer: gymnasium(envs),
		})
	}
	for _, n := range []int{1, 2, 8, 64} {
		add(n, n, 15)
	}
	add(64, 2, 100)
	return append(list, comparison{
		work: "step 64 MuJoCo environments on 2 workers", peerName: "a bare cgo loop on 2 goroutines",
		faster: 0.8, maxAllocs: allocs(0), ours: stepMuJoCo, peer: stepBareMuJoCo,
	})
}

type frame [84][84][3]uint8

// An empty environment does no work, but like its peer it writes out a whole
// observation with every step.
type empty struct{ frame frame }

func (*empty) Sizes() (int, int) { return 1, 1 }

func (e *empty) Reset(_ uint64, obs []frame) error {
	obs[0] = e.frame
	return nil
}

func (e *empty) Step(_ []int32, obs []frame) (sim.Outcome, error) {
	return sim.Outcome{}, e.Reset(0, obs)
}

var empties = sim.Define("empty", func(*lifecycle.Scope, struct{}) (sim.Env[int32, frame], error) { return new(empty), nil })

func stepEmpty(envs, workers int) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		stepBatch(b, must(empties.Start(background, s, envs, struct{}{}, sim.Workers(workers))))
	}))
}

func stepBatch[A, O any](b *testing.B, envs *sim.Batch[A, O]) {
	check(envs.Reset(background, 0))
	for range 10 {
		check(envs.Step(background))
	}
	for b.Loop() {
		check(envs.Step(background))
	}
}

//go:embed peers/vectorenv.py
var vectorEnvScript string

func gymnasium(envs int) side {
	return func() (r result, err error) {
		err = runPeer(exec.Command(python, "-c", vectorEnvScript, strconv.Itoa(envs)), &r.ns)
		return r, err
	}
}
