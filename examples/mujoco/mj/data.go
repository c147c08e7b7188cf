//go:build mujoco

package mj

// #include <mujoco/mujoco.h>
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
)

// A Data is an mjData: the changing state of one simulation. It is for one
// goroutine at a time, apart from Close.
type Data struct{ ref *lifecycle.Ref[*State] }

// NewData returns a simulation of m in its initial state. It belongs to s. If s is
// nil, the caller must close it, or the model.
func (m *Model) NewData(s *lifecycle.Scope) (*Data, error) {
	size, err := lifecycle.Call(m.ref, func(c *C.mjModel) (int64, error) {
		return C.sizeof_mjData + int64(c.nstack)*C.sizeof_mjtNum, nil
	})
	if err != nil {
		return nil, err
	}
	ref, err := lifecycle.Acquire(orUnscoped(s), "data", func() (*State, error) {
		return lifecycle.Call(m.ref, func(c *C.mjModel) (*State, error) {
			// The pointer to the model may be kept: DependsOn closes this first.
			state := newState(c, C.mj_makeData(c))
			size += int64(state.data.nbuffer)
			return state, nil
		})
	}, func(state *State) error {
		C.mj_deleteData(state.data)
		return nil
	}, lifecycle.DependsOn(m.Handle()), lifecycle.Cost(lifecycle.Usage{Bytes: size}))
	if err != nil {
		return nil, err
	}
	if err := ref.Handle().SetCost(lifecycle.Usage{Bytes: size}); err != nil {
		return nil, errors.Join(err, ref.Close())
	}
	return &Data{ref}, nil
}

// Use calls fn with a view of the simulation, which cannot be freed meanwhile, and
// which fn must not keep. After Close, of d or its model, it returns
// [lifecycle.ErrClosed] and never reaches C.
func (d *Data) Use(fn func(*State) error) error { return d.ref.Use(fn) }

// Close frees the simulation.
func (d *Data) Close() error { return d.ref.Close() }

// Handle returns the handle of the simulation's entry in its scope.
func (d *Data) Handle() lifecycle.Handle { return d.ref.Handle() }

// A Body is one rigid body of a simulation. It lies inside the Data, and needs no closing.
type Body struct{ position *lifecycle.Ref[*[3]float64] }

// Body returns the body with an index. The world is body zero.
func (d *Data) Body(index int) (*Body, error) {
	return lifecycle.Call(d.ref, func(s *State) (*Body, error) {
		positions := unsafe.Slice((*[3]float64)(unsafe.Pointer(s.data.xpos)), s.model.nbody)
		if index < 0 || index >= len(positions) {
			return nil, fmt.Errorf("there is no body %d; the model has %d", index, len(positions))
		}
		return &Body{lifecycle.Part(d.ref, &positions[index])}, nil
	})
}

// Position returns where the body was when the last step began, or [lifecycle.ErrClosed] once its Data has closed.
func (b *Body) Position() ([3]float64, error) {
	return lifecycle.Call(b.position, func(p *[3]float64) ([3]float64, error) { return *p, nil })
}

// A State is a view of MuJoCo's own memory, with no copying.
type State struct {
	Position, Velocity, Control []float64

	model *C.mjModel
	data  *C.mjData
}

func newState(m *C.mjModel, d *C.mjData) *State {
	view := func(p *C.mjtNum, n C.int) []float64 { return unsafe.Slice((*float64)(p), n) }
	return &State{view(d.qpos, m.nq), view(d.qvel, m.nv), view(d.ctrl, m.nu), m, d}
}

// Reset returns to the model's initial state.
func (s *State) Reset() { C.mj_resetData(s.model, s.data) }

// Step advances by one time step, and reports whether the simulation is still
// stable. If it is not, MuJoCo has reset it.
func (s *State) Step() (stable bool) {
	C.mj_step(s.model, s.data)
	w := &s.data.warning
	return w[C.mjWARN_BADQPOS].number+w[C.mjWARN_BADQVEL].number+w[C.mjWARN_BADQACC].number == 0
}
