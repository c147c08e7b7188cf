package sim

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// A Batch is environments that step together. It is for one goroutine at a time,
// apart from Close, which may come from any and ends a step in workers.
//
// The slices that it returns are the shared memory itself. They are overwritten by
// the next Step or Reset, and must not be touched during one, or after Close.
type Batch[A, O any] struct {
	config
	mem buffers[A, O]

	home, hostScope *lifecycle.Scope
	closing         context.Context
	guard           *lifecycle.Ref[struct{}]
	newHost         func(*lifecycle.Scope, *placement) (host, error)

	slotArray                    *shm.Array[slot]
	actionArray                  *shm.Array[A]
	observationArray, finalArray *shm.Array[O]

	envs     []env
	places   []*placement
	lastID   uint32
	restarts int
	errs     error // from closing what has been replaced
}

// An env is what the batch knows of one environment.
type env struct {
	lane  *lane
	place *placement // nil while there is no instance

	state   state
	op      op // in the round being planned
	seed    uint64
	outcome Outcome
	failure *Error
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
	return &fs.PathError{Op: op, Path: b.home.Path(), Err: err}
}

// Len returns the number of environments.
func (b *Batch[A, O]) Len() int { return len(b.envs) }

// Sizes returns how many elements one action and one observation have.
func (b *Batch[A, O]) Sizes() (action, observation int) {
	return b.mem.Action, b.mem.Observation
}

// Restarts returns how many workers have been started in place of others.
func (b *Batch[A, O]) Restarts() int { return b.restarts }

func (b *Batch[A, O]) has(i int) bool { return i >= 0 && i < len(b.envs) }

func (b *Batch[A, O]) checkIndex(i int) error {
	if !b.has(i) {
		return fmt.Errorf("there is no environment %d; the index must be from 0 to %d", i, len(b.envs)-1)
	}
	return nil
}

// Actions returns every action, one after another, to be filled before a Step. It
// is nil after Close.
func (b *Batch[A, O]) Actions() []A { return b.actionArray.Data() }

// Action returns environment i's part of [Batch.Actions], or nil if there is none.
func (b *Batch[A, O]) Action(i int) []A {
	if all := b.Actions(); all != nil && b.has(i) {
		return row(all, i, b.mem.Action)
	}
	return nil
}

// SetAction copies an action into place, and checks its length.
func (b *Batch[A, O]) SetAction(i int, action []A) error {
	loan, err := b.guard.Borrow()
	if err != nil {
		return err
	}
	defer loan.Return()
	if err = b.checkIndex(i); err == nil && len(action) != b.mem.Action {
		err = fmt.Errorf("the action has %d elements; give the %d that Sizes says", len(action), b.mem.Action)
	}
	if err == nil {
		copy(b.Action(i), action)
	}
	return b.fail("set action in", err)
}

// Observations returns every observation, one after another. That of an
// environment which has failed is all zeros. It is nil after Close.
func (b *Batch[A, O]) Observations() []O { return b.observationArray.Data() }

// Observation returns environment i's latest observation. It is nil if there is
// none: before a reset, after a failure, and after Close.
func (b *Batch[A, O]) Observation(i int) []O {
	if all := b.Observations(); all != nil && b.has(i) && (b.envs[i].state == running || b.envs[i].state == ended) {
		return row(all, i, b.mem.Observation)
	}
	return nil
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
// reset, and after a step that failed.
func (b *Batch[A, O]) Outcome(i int) Outcome {
	if !b.has(i) {
		return Outcome{}
	}
	return b.envs[i].outcome
}

// Err returns the [*Error] with which environment i has failed, until it is reset.
func (b *Batch[A, O]) Err(i int) error {
	if b.has(i) && b.envs[i].state == failed {
		return b.envs[i].failure
	}
	return b.fail("inspect", b.checkIndex(i))
}

// Reset begins a new episode in every environment, number i with seed+i. The seeds
// of automatic resets follow from that. Errors are as for [Batch.Step].
func (b *Batch[A, O]) Reset(ctx context.Context, seed uint64) error {
	return b.reset(ctx, 0, len(b.envs), seed)
}

// ResetOne begins a new episode in environment i alone. One that has failed is
// made anew, in a new worker if need be.
func (b *Batch[A, O]) ResetOne(ctx context.Context, i int, seed uint64) error {
	if err := b.checkIndex(i); err != nil {
		return b.fail("reset", err)
	}
	return b.reset(ctx, i, i+1, seed)
}

func (b *Batch[A, O]) reset(ctx context.Context, from, to int, seed uint64) error {
	loan, err := b.enter(ctx, "reset")
	if err != nil {
		return err
	}
	defer loan.Return()
	for i := from; i < to; i++ {
		e := &b.envs[i]
		e.op, e.seed, e.outcome = opReset, seed+uint64(i-from), Outcome{}
	}
	b.execute(ctx, true)
	return b.fail("reset", b.failures(from, to))
}

func (b *Batch[A, O]) enter(ctx context.Context, op string) (loan lifecycle.Loan[struct{}], err error) {
	if ctx == nil {
		return loan, b.fail(op, errNilContext)
	}
	if err := ctx.Err(); err != nil {
		return loan, b.fail(op, err)
	}
	if loan, err = b.guard.Borrow(); err != nil {
		return loan, b.fail(op, lifecycle.ErrClosed)
	}
	return loan, nil
}

// Step applies [Batch.Actions] to every environment, and waits for them all.
//
// If some fail, the rest have still stepped, and the error holds an [*Error] for
// each cause. They sit out later steps, which repeat the error, until they are
// reset. If ctx ends meanwhile, workers that have not finished are killed, and
// their environments fail. With any other error, nothing has stepped.
func (b *Batch[A, O]) Step(ctx context.Context) error {
	loan, err := b.enter(ctx, "step")
	if err != nil {
		return err
	}
	defer loan.Return()
	for i := range b.envs {
		if state := b.envs[i].state; state == unreset {
			return b.fail("step", fmt.Errorf("environment %d has not been reset; call Reset first", i))
		} else if state == ended && b.mode == Disabled {
			return b.fail("step", fmt.Errorf("the episode of environment %d has ended; reset it first", i))
		}
	}

	resets := b.planResets()
	for i := range b.envs {
		if e := &b.envs[i]; e.state == running {
			e.op = opStep
		}
		b.envs[i].outcome = Outcome{}
	}
	if b.execute(ctx, resets); b.mode == SameStep && b.planResets() {
		for i := range b.envs {
			if b.envs[i].state == ended {
				copy(b.FinalObservation(i), b.Observation(i))
			}
		}
		ctx, cancel := extend(ctx)
		defer cancel()
		b.execute(ctx, true)
	}
	return b.fail("step", b.failures(0, len(b.envs)))
}

// planResets reports whether any episode has ended.
func (b *Batch[A, O]) planResets() (found bool) {
	for i := range b.envs {
		if e := &b.envs[i]; e.state == ended {
			e.op, e.seed, found = opReset, nextSeed(e.seed), true
		}
	}
	return found
}

// nextSeed is a step of SplitMix64, so that neighbours' seeds, which begin one
// apart, do not follow each other. Stored results depend on it: do not change it.
func nextSeed(seed uint64) uint64 {
	z := seed + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// failures returns the distinct errors of a range of environments.
func (b *Batch[A, O]) failures(from, to int) error {
	var errs []error
	for i := from; i < to; i++ {
		if e := &b.envs[i]; e.state == failed && !slices.Contains(errs, error(e.failure)) {
			errs = append(errs, e.failure)
		}
	}
	return multierr.Combine(errs...)
}

// Close closes every environment, and ends the workers all at the same time. It
// also returns errors from closing environments and workers that were replaced.
func (b *Batch[A, O]) Close() error { return b.Handle().Close() }

// Handle returns the handle of the batch's entry in its scope.
func (b *Batch[A, O]) Handle() lifecycle.Handle {
	if b == nil {
		return lifecycle.Handle{}
	}
	return b.home.Handle()
}
