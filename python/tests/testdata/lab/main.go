// Lab serves the environments of the Python package's tests.
package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/sim"
)

func main() { sim.Serve(walks, mirrors, blanks) }

// Actions from 2 up make a walk misbehave.
const fail, panics, crash, block = 2, 3, 4, 5

type config struct {
	Dir        string // has a file for each event, and the file "gate" ends a block
	Name       string // is that of a shared array that environment 0 holds
	FailToOpen bool
	FailToShut bool
	HangToOpen bool
	Leak       bool
}

type view struct {
	Pixels [2][3]uint8 `sim:"pixels"`
	Vector [2]float32  `sim:"vector"`
	Level  int16       `sim:"level"`
}

type info struct {
	Steps int64 `sim:"steps"`
	Parts struct {
		Pair [2]float32 `sim:"pair"`
	} `sim:"parts"`
}

// A walk has a twin in twin.py.
type walk struct {
	config
	index, level, steps int
	seed                uint64
}

type record struct {
	Number   float64
	Whole    uint64
	Text     string
	Data     []byte
	Matrix   [2][2]float32
	List     []record
	Counts   map[string]int
	Optional *bool
}

var (
	walks = sim.Define("walk", open)

	_ = sim.DefineInfo(walks, func(w *walk) (i info) {
		i.Steps, i.Parts.Pair = int64(w.steps), [2]float32{float32(w.index), 0.5}
		return i
	})
	_ = sim.DefineMethod(walks, "pid", func(*walk, struct{}) (int, error) { return os.Getpid(), nil })
	_ = sim.DefineMethod(walks, "steps", func(w *walk, _ struct{}) (int, error) { return w.steps, nil })
	_ = sim.DefineMethod(walks, "echo", func(_ *walk, r record) (record, error) { return r, nil })
	_ = sim.DefineMethod(walks, "refuse", func(*walk, struct{}) (int, error) { return 0, errors.New("not today") })
	_ = sim.DefineMethod(walks, "level", func(w *walk, level int) (struct{}, error) {
		w.level = level
		return struct{}{}, nil
	})
)

func open(s *lifecycle.Scope, c config) (sim.Env[uint8, view], error) {
	w := &walk{config: c, index: sim.Index(s)}
	if c.FailToOpen && w.index == 1 {
		return nil, errors.New("no such map")
	}
	if c.HangToOpen {
		w.block()
	}
	if c.Name != "" && w.index == 0 {
		if _, err := shm.CreateNamed[byte](s, c.Name, shm.Shape{1}); err != nil {
			return nil, err
		}
	}
	_, err := s.Defer("walk", func() error {
		if c.FailToShut {
			return errors.New("the door is stuck")
		}
		return nil
	})
	return w, err
}

func (*walk) Sizes() (int, int) { return 1, 1 }

func (*walk) Spaces() (action, observation sim.Space) {
	return sim.Space{Choices: []int{6}}, sim.Space{Fields: []sim.Space{
		{Name: "vector", Low: []float64{0}, High: []float64{100, 1000}},
		{Name: "level", Choices: []int{10}},
	}}
}

func (w *walk) Reset(seed uint64, obs []view) (err error) {
	if w.Leak {
		_, err = syscall.Open(os.DevNull, 0, 0)
	}
	w.seed, w.steps = seed, 0
	obs[0] = view{Vector: [2]float32{float32(seed % 100), 0}, Level: int16(w.level)}
	return err
}

func (w *walk) Step(action []uint8, obs []view) (sim.Outcome, error) {
	switch action[0] {
	case fail:
		return sim.Outcome{}, errors.New("tripped")
	case panics:
		panic("lost the way")
	case crash:
		fmt.Fprintln(os.Stderr, "the engine's last words")
		_ = syscall.Kill(os.Getpid(), syscall.SIGSEGV)
		time.Sleep(time.Hour)
	case block:
		w.block()
	}
	w.steps++
	obs[0].Pixels[w.steps%2][w.steps%3] += 1 + action[0]
	obs[0].Vector[1], obs[0].Level = float32(w.steps), int16(w.level)
	over := w.steps >= 2+int(w.seed%4)
	return sim.Outcome{Reward: float64(action[0]) + 0.5, Terminated: over && w.seed%3 != 0, Truncated: over && w.seed%3 != 1}, nil
}

func (w *walk) block() {
	_ = os.WriteFile(filepath.Join(w.Dir, "blocked"), nil, 0o600)
	for {
		if _, err := os.Stat(filepath.Join(w.Dir, "gate")); err == nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// A mirror observes its action, which is two of these.
type mixture struct {
	Flag    bool
	Buttons [3]int8
	Wide    int64
	_       [3]byte
	Inner   [2]struct {
		Byte  uint8
		Force float64
	}
}

type mirror struct{}

var mirrors = sim.Define("mirror", func(*lifecycle.Scope, struct{}) (sim.Env[mixture, mixture], error) { return mirror{}, nil })

func (mirror) Sizes() (int, int)             { return 2, 2 }
func (mirror) Reset(uint64, []mixture) error { return nil }

func (mirror) Spaces() (action, observation sim.Space) {
	s := sim.Space{Fields: []sim.Space{
		{Name: "Buttons", Choices: []int{2, 3, 4}},
		{Name: "Wide", Low: []float64{math.Inf(-1)}, High: []float64{7}},
	}}
	return s, s
}

func (mirror) Step(action, obs []mixture) (sim.Outcome, error) {
	copy(obs, action)
	return sim.Outcome{}, nil
}

// A blank has no action, no observation and no Spaces, and a plain number for its info.
type blank struct{}

var (
	blanks = sim.Define("blank", func(*lifecycle.Scope, int) (sim.Env[float32, uint64], error) { return blank{}, nil })

	_ = sim.DefineInfo(blanks, func(blank) float32 { return 1.5 })
)

func (blank) Sizes() (int, int)                             { return 0, 0 }
func (blank) Reset(uint64, []uint64) error                  { return nil }
func (blank) Step([]float32, []uint64) (sim.Outcome, error) { return sim.Outcome{Reward: 1}, nil }
