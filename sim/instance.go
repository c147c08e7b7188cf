package sim

import (
	"context"

	"github.com/tenure/tenure/lifecycle"
)

// An Instance is a single environment, such as the value of a pool. It never
// resets by itself. It is for one goroutine at a time, apart from Close.
type Instance[A, O any] struct{ batch *Batch[A, O] }

// StartOne is [Kind.Start] for a single environment. With Workers(1) it has a
// process of its own.
func (k *Kind[C, A, O]) StartOne(ctx context.Context, s *lifecycle.Scope, config C, opts ...Option) (*Instance[A, O], error) {
	b, err := k.Start(ctx, s, 1, config, append(opts[:len(opts):len(opts)], AutoReset(Disabled))...)
	if err != nil {
		return nil, err
	}
	return &Instance[A, O]{b}, nil
}

// Sizes returns how many elements an action and an observation have.
func (e *Instance[A, O]) Sizes() (action, observation int) { return e.Batch().Sizes() }

// Reset begins an episode, also after a failure, and returns its first
// observation. That is valid until the next Reset, Step or Close.
func (e *Instance[A, O]) Reset(ctx context.Context, seed uint64) ([]O, error) {
	if err := e.Batch().Reset(ctx, seed); err != nil {
		return nil, err
	}
	return e.batch.Observation(0), nil
}

// Step applies an action. The observation is valid as that of Reset is. Once the
// outcome is done, or after an error, only Reset can follow.
func (e *Instance[A, O]) Step(ctx context.Context, action []A) ([]O, Outcome, error) {
	err := e.Batch().SetAction(0, action)
	if err == nil {
		err = e.batch.Step(ctx)
	}
	if err != nil {
		return nil, Outcome{}, err
	}
	return e.batch.Observation(0), e.batch.Outcome(0), nil
}

// Batch returns the environment as a batch of one, for its spaces, seed, info and methods.
// That is the same environment, so closing either closes both.
func (e *Instance[A, O]) Batch() *Batch[A, O] {
	if e == nil {
		return nil
	}
	return e.batch
}

// Close closes the environment, and ends any worker.
func (e *Instance[A, O]) Close() error { return e.Handle().Close() }

// Handle returns the handle of the environment's entry in its scope.
func (e *Instance[A, O]) Handle() lifecycle.Handle { return e.Batch().Handle() }
