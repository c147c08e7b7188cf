package sim

import (
	"context"
	"fmt"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// Reset begins a new episode in every environment, number i with seed+i. The seeds
// of automatic resets follow from that. Errors are as for [Batch.Step].
func (b *Batch[A, O]) Reset(ctx context.Context, seed uint64) error {
	return b.reset(ctx, 0, b.Len(), seed)
}

// ResetOne begins a new episode in environment i alone. One that has failed is
// made anew, in a new worker if need be.
func (b *Batch[A, O]) ResetOne(ctx context.Context, i int, seed uint64) error {
	if err := b.checkMade("reset"); err != nil {
		return err
	}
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
	if b.needsThread() {
		return b.onThread(ctx, "reset", func(ctx context.Context) error { return b.reset(ctx, from, to, seed) })
	}
	for i := from; i < to; i++ {
		e := &b.envs[i]
		e.op, e.seed, e.outcome = opReset, seed+uint64(i-from), Outcome{}
	}
	b.execute(ctx, span{from, to}, true)
	return b.fail("reset", b.failures(from, to))
}

func (b *Batch[A, O]) enter(ctx context.Context, op string) (loan lifecycle.Loan[struct{}], err error) {
	if err := b.checkMade(op); err != nil {
		return loan, err
	}
	if ctx == nil {
		return loan, b.fail(op, errs.ErrNilContext)
	}
	if err := ctx.Err(); err != nil {
		return loan, b.fail(op, err)
	}
	if loan, err = b.guard.Borrow(); err != nil {
		return loan, b.fail(op, unexported.ClosedError(b.guard))
	}
	return loan, nil
}

// needsThread reports whether the environments run on a scope's thread that the
// caller is not.
func (b *Batch[A, O]) needsThread() bool {
	return b.workers == 0 && b.thread != nil && wait.CurrentThread() != b.thread
}

// onThread sends the whole of a Step or Reset to the thread, so that nothing has changed
// if the caller gives up while that is busy.
func (b *Batch[A, O]) onThread(ctx context.Context, op string, fn func(context.Context) error) error {
	there, stop := wait.Carry(ctx) // The thread may be outside the caller's bubble.
	defer stop()
	ran, err := b.thread.Do(b.exits(ctx), func() error { return fn(there) })
	if !ran {
		return b.fail(op, fmt.Errorf("waiting for its thread: %w", err))
	}
	return err
}

// Step applies [Batch.Actions] to every environment, and waits for them all.
//
// If some fail, the rest have still stepped, and the error holds an [*Error] for
// each cause. They sit out later steps, which repeat the error, until they are
// reset. If ctx ends meanwhile, workers that have not finished are killed, and
// their environments fail. In this process, the environment that is stepping
// finishes, and those after it fail. With any other error, nothing has stepped.
func (b *Batch[A, O]) Step(ctx context.Context) error {
	loan, err := b.enter(ctx, "step")
	if err != nil {
		return err
	}
	defer loan.Return()
	if b.needsThread() {
		return b.onThread(ctx, "step", b.Step)
	}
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
	all := span{0, len(b.envs)}
	b.execute(ctx, all, resets)
	if b.mode == SameStep && b.planResets() {
		for i := range b.envs {
			if b.envs[i].state == ended {
				copy(b.FinalObservation(i), b.Observation(i))
			}
		}
		ctx, cancel := extend(ctx)
		defer cancel()
		b.execute(ctx, all, true)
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
	var distinct []error
	var seen map[*Error]bool // A step that goes well must not allocate.
	for i := from; i < to; i++ {
		e := &b.envs[i]
		if e.state != failed || seen[e.failure] {
			continue
		}
		if seen == nil {
			seen = map[*Error]bool{}
		}
		seen[e.failure] = true
		distinct = append(distinct, e.failure)
	}
	return multierr.Combine(distinct...)
}
