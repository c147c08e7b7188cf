package main

import (
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

var contentionComparisons = []comparison{
	busyAgainstIdle("a small call", smallCalls),
	busyAgainstIdle("step 1 empty environment on 1 worker", emptySteps(1, 1)),
	busyAgainstIdle("step 64 empty environments on 2 workers", emptySteps(64, 2)),
	busyAgainstIdle("step 8 empty environments on 8 workers", emptySteps(8, 8)),
	busyAgainstIdle("step 64 empty environments on 64 workers", emptySteps(64, 64)),
	{
		work: "32 goroutines each step an `Instance` that sleeps 2 ms", peerName: "the same in this process",
		ours: stepSleepers(sim.Workers(1)), peer: stepSleepers(nil),
	},
}

// A job prepares an operation in a scope.
type job func(*lifecycle.Scope) (operation func())

func smallCalls(s *lifecycle.Scope) func() {
	w := must(worker.Start(s))
	return func() { sink = must(increment.Call(background, w, sink)) }
}

func emptySteps(envs, workers int) job {
	return func(s *lifecycle.Scope) func() {
		batch := must(empties.Start(background, s, envs, struct{}{}, sim.Workers(workers)))
		check(batch.Reset(background, 0))
		return func() { check(batch.Step(background)) }
	}
}

func busyAgainstIdle(work string, j job) comparison {
	return comparison{work: work + ", all busy", peerName: "the same, idle", faster: 1.0 / 3, ours: besideBusyProcesses(j.each), peer: j.each}
}

// each times the operations one by one for a second. Beside busy processes a few wait for a
// whole time slice, so it gives the mean as well as the median.
func (j job) each() (r result, err error) {
	err = lifecycle.Run("bench", func(s *lifecycle.Scope) error {
		operation, times := j(s), make([]float64, 0, 1<<21)
		began := time.Now()
		for last := began; last.Sub(began) < time.Second; {
			operation()
			now := time.Now()
			times, last = append(times, float64(now.Sub(last))), now
		}
		r.remark = ", mean " + duration(float64(time.Since(began))/float64(len(times)))
		r.ns = median(times)
		return nil
	})
	return r, err
}

// A sleeper is an environment that waits for something, such as a device.
type sleeper struct{}

func (sleeper) Sizes() (int, int)           { return 1, 1 }
func (sleeper) Reset(uint64, []int32) error { return nil }

func (sleeper) Step(_, _ []int32) (sim.Outcome, error) {
	time.Sleep(2 * time.Millisecond)
	return sim.Outcome{}, nil
}

var sleepers = sim.Define("sleeper", func(*lifecycle.Scope, struct{}) (sim.Env[int32, int32], error) { return sleeper{}, nil })

// stepSleepers times a step of the slowest goroutine.
func stepSleepers(where sim.Option) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		envs := make([]*sim.Instance[int32, int32], 32)
		for i := range envs {
			envs[i] = must(sleepers.StartOne(background, s, struct{}{}, where))
			must(envs[i].Reset(background, 0))
		}
		b.ResetTimer()
		var wg sync.WaitGroup
		for _, env := range envs {
			wg.Go(func() {
				for range b.N {
					_, _, err := env.Step(background, []int32{0})
					check(err)
				}
			})
		}
		wg.Wait()
		b.StopTimer()
	}))
}

// besideBusyProcesses measures beside one busy process for each processor.
func besideBusyProcesses(measure side) side {
	return func() (r result, err error) {
		err = lifecycle.Run("load", func(s *lifecycle.Scope) (err error) {
			for range runtime.NumCPU() {
				must(proc.Start(s, exec.Command("sh", "-c", "while :; do :; done")))
			}
			r, err = measure()
			return err
		})
		return r, err
	}
}
