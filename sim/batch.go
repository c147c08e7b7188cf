package sim

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/errs/backlog"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// A Batch is environments that step together. It is for one goroutine at a time,
// apart from Close, which may come from any and ends a step.
//
// The slices that it returns are the shared memory itself. They are overwritten by
// the next Step or Reset, and must not be touched during one, or after Close.
type Batch[A, O any] struct {
	config
	asyncState
	kind     *kind[A, O]
	infoType reflect.Type // is nil if there is no info
	first    description  // is what every environment must say of itself
	spaces   spaces
	names    callNames
	mem      buffers[A, O]

	home, hostScope *lifecycle.Scope
	thread          *wait.Thread // is that of home, or nil
	origin          wait.Origin  // is where workers are started
	guard           *lifecycle.Ref[struct{}]
	newHost         func(*lifecycle.Scope, *shard) (host, error)

	// interrupted ends a round in this process. It is set by Close, and costs less to
	// read between environments than the context of home.
	interrupted atomic.Bool

	closingSince atomic.Int64 // is when a wait for a worker first saw that home was closing

	completionArray              *shm.Array[completions]
	slotArray                    *shm.Array[slot]
	actionArray                  *shm.Array[A]
	observationArray, finalArray *shm.Array[O]
	infoArray, finalInfoArray    *shm.Array[byte]

	envs       []env
	all        []int // holds every index, in order
	chosen     []int // is scratch space for choose
	resetting  []int // is scratch space for prepareResets
	placements []*placement
	busy       []*placement // holds those that have work in this round
	restarts   int
	backlog    backlog.Errors // holds, for Close, the errors of closing what has been replaced
}

// callNames are what a batch's remedies call its methods, in the language of their reader.
type callNames struct{ reset, send, receive string }

var goNames, pythonNames = callNames{"Reset", "Send", "Receive"}, callNames{"reset", "send", "recv"}

// An env is what the batch knows of one environment.
type env struct {
	shard     *shard
	placement *placement // is nil while there is no instance

	state    state
	stage    stage
	op       op // is what is being planned or done
	seed     uint64
	outcome  Outcome
	failure  *Error
	settings []setting // are repeated on each new instance, in this order
}

type state uint8

const (
	unreset state = iota
	running
	ended
	failed
)

func (b *Batch[A, O]) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return errs.Op(op, b.home.Path(), err)
}

// checkMade returns an error for a nil or zero batch.
func (b *Batch[A, O]) checkMade(op string) error {
	if b.Len() == 0 {
		return errs.Unmade(op, "batch or instance", "Kind.Start or Kind.StartOne")
	}
	return nil
}

// exits returns the ways out of a wait that is made for the caller of ctx.
func (b *Batch[A, O]) exits(ctx context.Context) wait.Exits {
	return wait.Exits{Context: ctx, Owners: [2]wait.Owner{b.home}}
}

// Len returns the number of environments.
func (b *Batch[A, O]) Len() int {
	if b == nil {
		return 0
	}
	return len(b.envs)
}

// Sizes returns how many elements one action and one observation have.
func (b *Batch[A, O]) Sizes() (action, observation int) {
	if b == nil {
		return 0, 0
	}
	return b.mem.Action, b.mem.Observation
}

// Restarts returns how many workers have been started in place of others.
func (b *Batch[A, O]) Restarts() int {
	if b == nil {
		return 0
	}
	return b.restarts
}

func (b *Batch[A, O]) has(i int) bool { return i >= 0 && i < b.Len() }

func (b *Batch[A, O]) checkIndex(i int) error {
	if !b.has(i) {
		return fmt.Errorf("there is no environment %d; the index must be from 0 to %d", i, len(b.envs)-1)
	}
	return nil
}

// checkNotSent is checkIndex for a call that needs the environment itself.
func (b *Batch[A, O]) checkNotSent(i int) error {
	if b.has(i) && b.envs[i].stage != notSent {
		return fmt.Errorf("environment %d has been sent; call %s until it comes back", i, b.names.receive)
	}
	return b.checkIndex(i)
}

// choose checks the environments that a caller has named, and returns them in order. The result is
// valid until the next call.
func (b *Batch[A, O]) choose(envs []int) ([]int, error) {
	b.chosen = append(b.chosen[:0], envs...)
	slices.Sort(b.chosen)
	for k, i := range b.chosen {
		if err := b.checkNotSent(i); err != nil {
			return nil, err
		}
		if k > 0 && i == b.chosen[k-1] {
			return nil, fmt.Errorf("environment %d is listed twice; list each once", i)
		}
	}
	return b.chosen, nil
}

// Actions returns every action, one after another, to be filled before a Step. It
// is nil after Close.
func (b *Batch[A, O]) Actions() []A {
	if b == nil {
		return nil
	}
	return b.actionArray.Data()
}

// Action returns environment i's part of [Batch.Actions], or nil if there is none.
func (b *Batch[A, O]) Action(i int) []A {
	if all := b.Actions(); all != nil && b.has(i) {
		return row(all, i, b.mem.Action)
	}
	return nil
}

// SetAction copies an action into place, and checks its length.
func (b *Batch[A, O]) SetAction(i int, action []A) error {
	if err := b.checkMade("set action"); err != nil {
		return err
	}
	loan, err := b.guard.Borrow()
	if err != nil {
		return err
	}
	defer loan.Return()
	err = b.checkNotSent(i)
	if err == nil && len(action) != b.mem.Action {
		err = fmt.Errorf("the action has %d elements; give the %d that Sizes says", len(action), b.mem.Action)
	}
	if err == nil {
		copy(b.Action(i), action)
	}
	return b.fail("set action in", err)
}

// Observations returns every observation, one after another. That of an
// environment which has failed is all zeros. It is nil after Close.
func (b *Batch[A, O]) Observations() []O {
	if b == nil {
		return nil
	}
	return b.observationArray.Data()
}

// Observation returns environment i's latest observation. It is nil if there is
// none: before a reset, after a failure, from Send until Receive, and after Close.
func (b *Batch[A, O]) Observation(i int) []O {
	all := b.Observations()
	if all == nil || !b.has(i) {
		return nil
	}
	if e := &b.envs[i]; e.stage != notSent || e.state == unreset || e.state == failed {
		return nil
	}
	return row(all, i, b.mem.Observation)
}

// FinalObservation returns the last observation of an episode that the latest Step
// has ended, in any [ResetMode], and otherwise nil.
func (b *Batch[A, O]) FinalObservation(i int) []O {
	if !b.Outcome(i).Done() {
		return nil
	}
	if all := b.finalArray.Data(); all != nil {
		return row(all, i, b.mem.Observation)
	}
	return b.Observation(i)
}

// Outcome returns the outcome of environment i's latest step. It is zero after a
// reset, after a step that failed, and from Send until Receive.
func (b *Batch[A, O]) Outcome(i int) Outcome {
	if !b.has(i) || b.envs[i].stage != notSent {
		return Outcome{}
	}
	return b.envs[i].outcome
}

// Seed returns the seed of the episode that environment i's observation is from, or in
// which it has failed. Resetting any environment of the kind with it begins that episode again.
func (b *Batch[A, O]) Seed(i int) uint64 {
	if !b.has(i) {
		return 0
	}
	return b.envs[i].seed
}

// Err returns the [*Error] with which environment i has failed, until it is reset.
func (b *Batch[A, O]) Err(i int) error {
	if err := b.checkMade("inspect"); err != nil {
		return err
	}
	if b.has(i) && b.envs[i].state == failed {
		return b.envs[i].failure
	}
	return b.fail("inspect", b.checkIndex(i))
}

// Close closes every environment, and ends the workers all at the same time. It
// also returns errors from closing environments and workers that were replaced. A Step or
// other call that is under way has a second to finish, and then its workers are killed. Of the
// steps that have been sent, those that have begun may finish, within the [worker.Grace].
func (b *Batch[A, O]) Close() error { return b.Handle().Close() }

// Handle returns the handle of the batch's entry in its scope.
func (b *Batch[A, O]) Handle() lifecycle.Handle {
	if b == nil {
		return lifecycle.Handle{}
	}
	return b.home.Handle()
}
