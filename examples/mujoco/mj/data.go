//go:build mujoco

package mj

// #include <mujoco/mujoco.h>
import "C"

import (
	"errors"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
)

// A Data is an mjData: the changing state of one simulation. It is for one
// goroutine at a time, apart from Close.
type Data struct{ ref *lifecycle.Ref[*State] }

// NewData returns a simulation of m in its initial state. It belongs to s. If s is
// nil, the caller must close it, or the model.
func (m *Model) NewData(s *lifecycle.Scope) (*Data, error) {
	var size int64
	if err := m.ref.Use(func(c *C.mjModel) error {
		size = C.sizeof_mjData + int64(c.nstack)*C.sizeof_mjtNum
		return nil
	}); err != nil {
		return nil, err
	}
	ref, err := lifecycle.Acquire(orUnscoped(s), "data", func() (state *State, err error) {
		err = m.ref.Use(func(c *C.mjModel) error {
			// The pointer to the model may be kept: DependsOn closes this first.
			state = newState(c, C.mj_makeData(c))
			return nil
		})
		if err == nil {
			size += int64(state.data.nbuffer)
		}
		return state, err
	}, func(state *State) error {
		C.mj_deleteData(state.data)
		*state = State{} // a view that was kept by mistake is now empty, not dangling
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
