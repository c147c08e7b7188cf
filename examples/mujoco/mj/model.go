//go:build mujoco

// Package mj binds part of the MuJoCo physics engine. It is written as a model for
// binding authors: docs/writing-a-binding.md walks through it.
package mj

/*
#cgo LDFLAGS: -lmujoco
#include <stdio.h>
#include <stdlib.h>
#include <mujoco/mujoco.h>

// By default MuJoCo writes a log file, and after an error waits for a key.
static void on_warning(const char *text) { fprintf(stderr, "MuJoCo: %s\n", text); }
static void on_error(const char *text) { on_warning(text); abort(); }
static void set_handlers(void) { mju_user_warning = on_warning; mju_user_error = on_error; }
*/
import "C"

import (
	_ "embed"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/scoped"
)

// CartPole is the XML of a small model.
//
//go:embed cartpole.xml
var CartPole []byte

// unscoped owns what callers make without a scope. It is never closed, and is no
// leak, but a test that forgets something in it still fails.
var unscoped = lifecycle.NewScope("mujoco", lifecycle.Permanent())

func orUnscoped(s *lifecycle.Scope) *lifecycle.Scope {
	if s == nil {
		return unscoped
	}
	return s
}

// parser guards the XML parser, which keeps global state.
var parser sync.Mutex

// A Model is an mjModel: the constant description of a system. Any number of Data
// may share it, on any goroutines.
type Model struct {
	ref *lifecycle.Ref[*C.mjModel]

	// The lengths of the slices of a State.
	Positions, Velocities, Controls int
}

// LoadModel compiles an MJCF or URDF file. The model belongs to s. If s is nil,
// the caller must close it.
func LoadModel(s *lifecycle.Scope, path string) (*Model, error) {
	m := new(Model)
	var size int64
	ref, err := lifecycle.Acquire(orUnscoped(s), filepath.Base(path), func() (*C.mjModel, error) {
		c, err := loadXML(path)
		if err == nil {
			m.Positions, m.Velocities, m.Controls = int(c.nq), int(c.nv), int(c.nu)
			size = C.sizeof_mjModel + int64(c.nbuffer)
		}
		return c, err
	}, func(c *C.mjModel) error {
		C.mj_deleteModel(c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Its size is known only now.
	if err := ref.Handle().SetCost(lifecycle.Usage{Bytes: size}); err != nil {
		return nil, errors.Join(err, ref.Close())
	}
	m.ref = ref
	return m, nil
}

func loadXML(path string) (*C.mjModel, error) {
	call := lifecycle.NewScope("path")
	defer call.Close() //nolint:errcheck // Freeing a string cannot fail.
	name, err := scoped.CString[C.char](call, path)
	if err != nil {
		return nil, err
	}
	parser.Lock()
	defer parser.Unlock()
	C.set_handlers()
	defer C.mj_freeLastXML() // a copy that it keeps in case of mj_saveLastXML
	var message [1000]C.char
	c := C.mj_loadXML(name, nil, &message[0], C.int(len(message)))
	if c == nil {
		return nil, errors.New(strings.TrimSpace(C.GoString(&message[0])))
	}
	return c, nil
}

// Close closes every Data of the model, wherever it is, and then frees the model.
func (m *Model) Close() error { return m.ref.Close() }

// Handle returns the handle of the model's entry in its scope.
func (m *Model) Handle() lifecycle.Handle { return m.ref.Handle() }
