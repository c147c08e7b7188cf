package samples

import (
	"context"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

type game struct{ sim.Env[int32, View] }

func newGame(*lifecycle.Scope, struct{}) (sim.Env[int32, View], error) { panic(0) }

func (*game) Stats() struct{ Lives int32 }           { panic(0) }
func (*game) Render(width int) ([]byte, error)       { panic(0) }
func (*game) SetLevel(name string) (struct{}, error) { panic(0) }

func policy[A, O any](observations []O, actions []A) {}

var mj struct {
	Env *sim.Kind[string, float64, float64]
}

func _(ctx context.Context, scope *lifecycle.Scope, config string, seed uint64) {
	// Here is a sample.
}

// Here is a sample.

func _(ctx context.Context, envs *sim.Batch[int32, View]) ([]byte, error) {
	// Here is a sample.
	return image, err
}

func _(ctx context.Context, envs *sim.Batch[int32, View], all []int) (err error) {
	// Here is a sample.
	return err
}
