//go:build linux || darwin || windows

package sim_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

type view struct {
	Pixels [2][3]uint8 `sim:"pixels"`
	_      [2]byte
	Pose   [2]struct{ X, y float32 }
	Alive  bool
	Room   int16
}

// spacing is both the config and the environment.
type spacing[A, O any] struct {
	Size                [2]int
	Action, Observation sim.Space
	OddOneOut           int
}

func (s *spacing[A, O]) Sizes() (int, int)                { return s.Size[0], s.Size[1] }
func (s *spacing[A, O]) Spaces() (sim.Space, sim.Space)   { return s.Action, s.Observation }
func (*spacing[A, O]) Reset(uint64, []O) error            { return nil }
func (*spacing[A, O]) Step([]A, []O) (sim.Outcome, error) { return sim.Outcome{}, nil }

func defineSpacing[A, O any]() *sim.Kind[spacing[A, O], A, O] {
	return sim.Define(fmt.Sprintf("%T", spacing[A, O]{}), func(s *lifecycle.Scope, c spacing[A, O]) (sim.Env[A, O], error) {
		if c.OddOneOut > 0 && sim.Index(s) >= c.OddOneOut {
			c.Action.Choices = []int{2}
		}
		return &c, nil
	})
}

var viewing, plain = defineSpacing[int8, view](), defineSpacing[float32, [3]float64]()

func TestSpacesFollowFromTypesAndFromWhatAnEnvironmentSays(t *testing.T) {
	s := checked(t)
	for _, n := range possible(0, 1) {
		b := testenv.Must(viewing.Start(t.Context(), s, 2, spacing[int8, view]{
			Size: [2]int{1, 1}, Action: sim.Space{Choices: []int{128}},
			Observation: sim.Space{Fields: []sim.Space{
				{Name: "Room", Choices: []int{9}},
				{Name: "pixels", Shape: []int{3, 2, 1}, High: []float64{255}},
				{Name: "Pose", Fields: []sim.Space{{Name: "y", Low: []float64{math.Inf(-1)}, High: []float64{1}}}},
			}},
		}, workers(n)))
		action, observation, info := b.Spaces()
		assert.Equal(t, sim.Space{Choices: []int{128}, Kind: reflect.Int8, Size: 1}, action)
		assert.Equal(t, sim.Space{Kind: reflect.Struct, Size: 28, Fields: []sim.Space{
			{Name: "pixels", Shape: []int{3, 2, 1}, High: []float64{255}, Kind: reflect.Uint8, Size: 1},
			{Name: "Pose", Shape: []int{2}, Kind: reflect.Struct, Offset: 8, Size: 8, Fields: []sim.Space{
				{Name: "X", Kind: reflect.Float32, Size: 4},
				{Name: "y", Low: []float64{math.Inf(-1)}, High: []float64{1}, Kind: reflect.Float32, Offset: 4, Size: 4},
			}},
			{Name: "Alive", Kind: reflect.Bool, Offset: 24, Size: 1},
			{Name: "Room", Choices: []int{9}, Kind: reflect.Int16, Offset: 26, Size: 2},
		}}, observation)
		assert.Zero(t, info)
	}

	for size, want := range map[[2]int][][]int{{1, 1}: {{1}, {3}}, {4, 2}: {{4}, {2, 3}}, {0, 0}: {{0}, {0, 3}}} {
		action, observation, _ := testenv.Must(plain.Start(t.Context(), s, 1, spacing[float32, [3]float64]{Size: size})).Spaces()
		assert.Equal(t, want, [][]int{action.Shape, observation.Shape})
	}
	_, _, info := started(t, 1, settings{}).Spaces()
	assert.Equal(t, []any{"steps", "Even", reflect.Bool}, []any{info.Fields[0].Name, info.Fields[1].Name, info.Fields[1].Kind})
}

func TestSpaceThatDoesNotFitIsAnError(t *testing.T) {
	s := checked(t)
	start := func(c spacing[int8, view], opts ...sim.Option) error {
		c.Size = [2]int{4, 1}
		return second(viewing.Start(t.Context(), s, 4, c, opts...))
	}
	action := func(s sim.Space) error { return start(spacing[int8, view]{Action: s}) }
	fields := func(f ...sim.Space) error { return start(spacing[int8, view]{Observation: sim.Space{Fields: f}}) }
	one, nan := []float64{1}, []float64{math.NaN()}
	type twins struct {
		A int
		B int `sim:"A"`
	}
	for want, errs := range map[string][]error{
		"action space: the Shape":                                  {action(sim.Space{Shape: []int{3}}), action(sim.Space{Shape: []int{-2, -2}}), action(sim.Space{Shape: []int{math.MaxInt/2 + 2, 4}})},
		"one for each of the 4":                                    {action(sim.Space{Low: []float64{1, 2}}), action(sim.Space{Choices: []int{1, 2, 3}})},
		"both bounds and Choices":                                  {action(sim.Space{High: one, Choices: []int{2}})},
		"no more than int8 can number":                             {action(sim.Space{Choices: []int{0}}), action(sim.Space{Choices: []int{129}})},
		"Low must not be above High":                               {action(sim.Space{Low: []float64{0, 0, 0, 2}, High: one}), action(sim.Space{Low: nan}), action(sim.Space{High: []float64{128}})},
		"int8 is not a struct":                                     {action(sim.Space{Fields: []sim.Space{{Name: "x"}}})},
		`no field "Pixels"; use one of`:                            {fields(sim.Space{Name: "Pixels"})},
		"described twice":                                          {fields(sim.Space{Name: "Room"}, sim.Space{Name: "Room"})},
		"is not a real number":                                     {fields(sim.Space{Name: "Alive", Low: one}), fields(sim.Space{Name: "Pose", Low: one})},
		"field Pose: field X: it has Choices, but float32":         {fields(sim.Space{Name: "Pose", Fields: []sim.Space{{Name: "X", Choices: []int{2}}}})},
		`are named "A"`:                                            {second(defineSpacing[int, twins]().Start(t.Context(), s, 1, spacing[int, twins]{}))},
		"environment 2: its Spaces are not those of environment 0": {start(spacing[int8, view]{OddOneOut: 2}), start(spacing[int8, view]{OddOneOut: 2}, workers(slices.Max(possible(0, 2))))},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	lifecycle.AssertEmpty(t, s)
}
