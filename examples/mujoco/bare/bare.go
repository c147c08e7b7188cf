//go:build mujoco

// Package bare calls MuJoCo through cgo with nothing in between. It is the
// reference for the results and the speed of package mj, and guards nothing.
package bare

/*
#cgo LDFLAGS: -lmujoco
#include <stdlib.h>
#include <mujoco/mujoco.h>
*/
import "C"

import (
	"errors"
	"unsafe"
)

// A Sim is one mjData.
type Sim struct {
	Position, Velocity, Control []float64

	model *C.mjModel
	data  *C.mjData
}

// Step calls mj_step.
func (s *Sim) Step() { C.mj_step(s.model, s.data) }

// Reset calls mj_resetData.
func (s *Sim) Reset() { C.mj_resetData(s.model, s.data) }

// With calls fn with n simulations of one model, and then frees them.
func With(path string, n int, fn func([]Sim)) error {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	m := C.mj_loadXML(name, nil, nil, 0)
	if m == nil {
		return errors.New("cannot load " + path)
	}
	defer C.mj_deleteModel(m)
	sims := make([]Sim, n)
	for i := range sims {
		d := C.mj_makeData(m)
		defer C.mj_deleteData(d)
		sims[i] = Sim{
			unsafe.Slice((*float64)(d.qpos), m.nq), unsafe.Slice((*float64)(d.qvel), m.nv), unsafe.Slice((*float64)(d.ctrl), m.nu), m, d,
		}
	}
	fn(sims)
	return nil
}
