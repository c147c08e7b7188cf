//go:build cgo && linux

// Package engine binds a small C game engine that leaks, and that for the sake of
// the example cannot be mended.
package engine

// #include <stdlib.h>
// #include "engine.h"
import "C"

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
)

// A Frame is one RGB image.
type Frame [C.ENGINE_SIDE][C.ENGINE_SIDE][3]uint8

// WriteAssets creates the engine's four files in dir.
func WriteAssets(dir string) error {
	for _, name := range []string{"level", "textures", "sounds", "scripts"} {
		if err := os.WriteFile(filepath.Join(dir, name+".pk3"), bytes.Repeat([]byte(name), 256), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// An Engine is one instance.
type Engine struct{ ref *lifecycle.Ref[*C.engine] }

// New returns an instance that belongs to s.
func New(s *lifecycle.Scope, assetDir string, seed uint64) (*Engine, error) {
	dir := C.CString(assetDir)
	defer C.free(unsafe.Pointer(dir))
	ref, err := lifecycle.Acquire(s, "engine", func() (*C.engine, error) {
		var failed *C.char
		e, errno := C.engine_create(dir, C.ulong(seed), &failed)
		if e == nil {
			return nil, fmt.Errorf("loading %s: %w", C.GoString(failed), errno)
		}
		return e, nil
	}, func(e *C.engine) error {
		C.engine_destroy(e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Engine{ref}, nil
}

// Step advances the game, draws it, and returns the reward.
func (e *Engine) Step(action int32, frame *Frame) (reward float64, err error) {
	err = e.ref.Use(func(c *C.engine) error {
		reward = float64(C.engine_step(c, C.int(action), (*C.uchar)(&frame[0][0][0])))
		return nil
	})
	return reward, err
}

// Close destroys the instance.
func (e *Engine) Close() error {
	if e == nil {
		return nil
	}
	return e.ref.Close()
}
