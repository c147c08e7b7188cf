//go:build mujoco

package main

import (
	"sync"
	"testing"

	"github.com/tenure/tenure/examples/mujoco/bare"
	"github.com/tenure/tenure/examples/mujoco/mj"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

const (
	mujocoTag    = "mujoco"
	episodeSteps = 500
)

var stepMuJoCo = timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
	stepBatch(b, must(mj.Env.Start(background, s, 64, mj.Config{Model: cartPole, MaxSteps: episodeSteps}, sim.Workers(2))))
}))

// The two goroutines never wait for each other, as a batch must after each step.
var stepBareMuJoCo = timed(func(b *testing.B) {
	check(bare.With(cartPole, 64, func(sims []bare.Sim) {
		var halves sync.WaitGroup
		b.ResetTimer()
		for _, half := range [][]bare.Sim{sims[:32], sims[32:]} {
			halves.Go(func() {
				for step := range b.N {
					for i := range half {
						if step%(episodeSteps+1) == 0 {
							half[i].Reset()
							mj.Nudge(half[i].Velocity, uint64(step+i))
						} else {
							half[i].Step()
						}
					}
				}
			})
		}
		halves.Wait()
		b.StopTimer()
	}))
})
