//go:build mujoco

package main

import "github.com/tenure/tenure/examples/mujoco/bare"

const cartPole = "../../../examples/mujoco/mj/cartpole.xml"

func init() {
	const steps = 3000
	workloads["mujoco"] = func(serve func(func() int)) {
		check(bare.With(cartPole, 1, func(sims []bare.Sim) {
			serve(func() int {
				sims[0].Reset()
				sims[0].Velocity[0] = 0.1
				for range steps {
					sims[0].Step()
				}
				return steps
			})
		}))
	}
	fillers["mujoco"] = func(measure func()) { check(bare.With(cartPole, 256, func([]bare.Sim) { measure() })) }
}
