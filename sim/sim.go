// Package sim runs simulator environments, one or a batch, in this process or in
// workers, with the same results for the same seeds.
//
// A binding implements [Env] and names it with [Define]. In workers, an engine
// that crashes or hangs fails only the environments beside it, and one that leaks
// is replaced between episodes. Actions and observations lie in shared arrays, so
// a step copies and allocates nothing.
//
// Reset, step, terminated, truncated and automatic reset mean what they do in
// Gymnasium's vector environments. A program that uses [Workers] must call
// worker.Main first in main.
//
// It runs on Linux and macOS, and on Windows without [Workers] or [Serve]. Elsewhere
// it compiles, and returns [errors.ErrUnsupported].
package sim

import (
	"fmt"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// An Env is one simulator. A and O are the elements of its actions and
// observations: numbers, or structs without pointers, such as an image with a
// position. Its methods are called one at a time, and must not keep the slices.
// It may also be [Spaced], and see [DefineInfo] and [DefineMethod].
type Env[A, O any] interface {
	// Sizes returns how many elements an action and an observation have.
	Sizes() (action, observation int)

	// Reset begins an episode, and writes its first observation. The episode
	// must depend on nothing but the seed and the actions, because the next one
	// may be given to another instance.
	Reset(seed uint64, obs []O) error

	// Step applies an action, and writes the next observation over the last.
	Step(action []A, obs []O) (Outcome, error)
}

// An Outcome is what a step gives besides its observation.
type Outcome struct {
	Reward     float64
	Terminated bool // the task has reached an end state, so nothing follows
	Truncated  bool // something outside the task, such as a time limit, has cut it off
}

// Done reports whether the episode has ended, for either reason.
func (o Outcome) Done() bool { return o.Terminated || o.Truncated }

// A Kind is a kind of environment, with a configuration of type C.
type Kind[C, A, O any] struct {
	*kind[A, O]
	open  func(*lifecycle.Scope, C) (Env[A, O], error)
	setup *worker.Func[setup[C], struct{}]
}

// A kind is the part of a Kind that its batches see.
type kind[A, O any] struct {
	name     string
	commands *worker.Func[command[A, O], description]
	runner   *runner[A, O] // is set in a worker

	mu         sync.Mutex
	infoSource *infoSource[A, O]
	methods    map[string]method[A, O]
	mistake    error // is one in the definition of those
}

// Define names a kind of environment. Call it in a package-level declaration, so
// that workers do too. open makes one environment, and gives what that holds to
// s; see [Index] for which it is, and [Shared] for what several can use. To reach
// workers, C must be a type that can be an argument in package worker. A *shm.Array
// in it is the same memory there, until its owner closes it.
func Define[C, A, O any](name string, open func(s *lifecycle.Scope, config C) (Env[A, O], error)) *Kind[C, A, O] {
	k := &Kind[C, A, O]{kind: &kind[A, O]{name: name, methods: map[string]method[A, O]{}}, open: open}
	k.commands = worker.Define("environment "+name, k.runCommand)
	k.setup = worker.Define("config of "+name, k.setUp)
	unexported.KeepArrays(k.setup)
	return k
}

func (k *Kind[C, A, O]) made() bool { return k != nil && k.kind != nil }

// definitions returns the kind's info, if any, and any mistake in that or in its methods.
func (k *kind[A, O]) definitions() (*infoSource[A, O], error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.infoSource, k.mistake
}

// An Error is the failure of some environments of a batch. The others have gone
// on. If they ran in a worker, it wraps a *worker.Error, with that worker's index,
// signal and last output.
type Error struct {
	Envs []int // their indices; a step's error leaves out those that have since been reset, or are not yet received
	Err  error
}

// Error names the environments, and gives the cause.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	list := strings.Trim(fmt.Sprint(e.Envs[:min(len(e.Envs), 8)]), "[]")
	if len(e.Envs) == 1 {
		return fmt.Sprintf("environment %s: %v", list, e.Err)
	}
	if len(e.Envs) > 8 {
		list += fmt.Sprintf(" and %d more", len(e.Envs)-8)
	}
	return fmt.Sprintf("environments %s: %v", list, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}
