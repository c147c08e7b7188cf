package main

import (
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

var trainingComparisons = []comparison{
	{
		work: "a step of 32 uneven environments on 32 workers, with `Send` and `Receive`", peerName: "their nominal time, with no waiting",
		faster: 0.8, maxAllocs: allocs(0), ours: stepUneven(receiveAndSend), peer: idealUneven,
	},
	{work: "a step of those uneven environments, in lockstep", peerName: "the same", ours: stepUneven(lockstep), peer: idealUneven},
	{
		work: "step 64 short episodes on 2 workers of 512 MiB, under `RestartAbove`", peerName: "the same with no limit", faster: 1 / 1.1,
		ours: stepLarge(lifecycle.Usage{FDs: 1 << 10, Mappings: 1 << 12, Bytes: 1 << 30}), peer: stepLarge(lifecycle.Usage{}),
	},
}

const (
	unevenEnvs          = 32
	quickStep, slowStep = 2 * time.Millisecond, 50 * time.Millisecond
	slowShare           = 0.02
)

// An uneven environment sleeps through each step, now and then for far longer.
type uneven struct{ random *rand.Rand }

func (*uneven) Sizes() (int, int) { return 1, 1 }

func (u *uneven) Reset(seed uint64, _ []int32) error {
	u.random = rand.New(rand.NewPCG(seed, 0))
	return nil
}

func (u *uneven) Step(_, _ []int32) (sim.Outcome, error) {
	if u.random.Float64() < slowShare {
		time.Sleep(slowStep)
	} else {
		time.Sleep(quickStep)
	}
	return sim.Outcome{}, nil
}

var unevens = sim.Define("uneven", func(*lifecycle.Scope, struct{}) (sim.Env[int32, int32], error) { return new(uneven), nil })

// idealUneven is the time for each step if every environment were always stepping.
func idealUneven() (result, error) {
	return result{ns: (slowShare*float64(slowStep) + (1-slowShare)*float64(quickStep)) / unevenEnvs}, nil
}

// stepUneven counts one operation for each step of an environment. Its seeds differ between rounds.
func stepUneven(steps func(*sim.Batch[int32, int32]) (next func())) side {
	var seed uint64
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		envs := must(unevens.Start(background, s, unevenEnvs, struct{}{}, sim.Workers(unevenEnvs)))
		seed += unevenEnvs
		check(envs.Reset(background, seed))
		next := steps(envs)
		for range 20 * unevenEnvs { // At first, none is inside a slow step.
			next()
		}
		for b.Loop() {
			next()
		}
	}))
}

func receiveAndSend(envs *sim.Batch[int32, int32]) func() {
	for i := range envs.Len() {
		check(envs.Send(background, i))
	}
	return func() { check(envs.Send(background, must(envs.Receive(background, 1))...)) }
}

func lockstep(envs *sim.Batch[int32, int32]) func() {
	calls := 0
	return func() {
		if calls++; calls%envs.Len() == 0 {
			check(envs.Step(background))
		}
	}
}

// A brief environment does no work, and has episodes of up to 400 steps.
type brief struct{ left uint64 }

func (*brief) Sizes() (int, int) { return 1, 1 }

func (e *brief) Reset(seed uint64, _ []int32) error {
	e.left = 1 + seed%400
	return nil
}

func (e *brief) Step(_, _ []int32) (sim.Outcome, error) {
	e.left--
	return sim.Outcome{Terminated: e.left == 0}, nil
}

var briefs = sim.Define("brief", func(s *lifecycle.Scope, size int) (sim.Env[int32, int32], error) {
	_, err := sim.Shared(s, "assets", func(*lifecycle.Scope) ([]byte, error) {
		return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
	})
	return new(brief), err
})

func stepLarge(limit lifecycle.Usage) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		stepBatch(b, must(briefs.Start(background, s, 64, 512<<20, sim.Workers(2), sim.RestartAbove(limit))))
	}))
}
