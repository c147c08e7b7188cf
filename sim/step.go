package sim

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// Reset begins a new episode in every environment, number i with seed+i. The seeds
// of automatic resets follow from that. Errors are as for [Batch.Step].
func (b *Batch[A, O]) Reset(ctx context.Context, seed uint64) error {
	if err := b.checkMade("reset"); err != nil {
		return err
	}
	return b.reset(ctx, b.all, nil, seed)
}

// ResetOne begins a new episode in environment i alone. One that has failed is
// made anew, in a new worker if need be.
func (b *Batch[A, O]) ResetOne(ctx context.Context, i int, seed uint64) error {
	return b.reset(ctx, []int{i}, nil, seed)
}

// ResetSome is [Batch.ResetOne] for several at the same time: envs[k] with seeds[k].
func (b *Batch[A, O]) ResetSome(ctx context.Context, envs []int, seeds []uint64) error {
	if err := b.checkMade("reset"); err != nil {
		return err
	}
	if len(envs) != len(seeds) {
		return b.fail("reset", fmt.Errorf("there are %d environments and %d seeds; give each a seed", len(envs), len(seeds)))
	}
	return b.reset(ctx, envs, seeds, 0)
}

// reset gives envs[k] the seed seeds[k], or with no seeds, base+k.
func (b *Batch[A, O]) reset(ctx context.Context, envs []int, seeds []uint64, base uint64) error {
	loan, err := b.enter(ctx, "reset")
	if err != nil {
		return err
	}
	defer loan.Return()
	if b.needsThread() {
		envs, seeds := slices.Clone(envs), slices.Clone(seeds) // Otherwise every caller's would escape to the heap.
		return b.onThread(ctx, "reset", func(ctx context.Context) error { return b.reset(ctx, envs, seeds, base) })
	}
	chosen, err := b.choose(envs)
	if err != nil {
		return b.fail("reset", err)
	}
	for k, i := range envs {
		e := &b.envs[i]
		e.op, e.seed, e.outcome = opReset, base+uint64(k), Outcome{}
		if seeds != nil {
			e.seed = seeds[k]
		}
	}
	b.execute(ctx, chosen, true)
	return b.fail("reset", b.failures(chosen))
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

// onThread sends the whole of a call to the thread, so that nothing has changed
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
//
// So if the environments are to be saved after a signal, do not pass the context that the
// signal ends: look at that between steps, and pass [context.WithoutCancel] of it.
func (b *Batch[A, O]) Step(ctx context.Context) error {
	loan, err := b.enter(ctx, "step")
	if err != nil {
		return err
	}
	defer loan.Return()
	if b.needsThread() {
		return b.onThread(ctx, "step", b.Step)
	}
	if err := b.checkCanStep(b.all); err != nil {
		return b.fail("step", err)
	}
	b.execute(ctx, b.all, b.planSteps(b.all))
	if b.mode == SameStep {
		over := b.chosen[:0]
		for i := range b.envs {
			if b.envs[i].state == ended {
				b.planSameStepReset(i)
				over = append(over, i)
			}
		}
		ctx, cancel := extend(ctx)
		defer cancel()
		b.execute(ctx, over, true)
	}
	return b.fail("step", b.failures(b.all))
}

func (b *Batch[A, O]) checkCanStep(envs []int) error {
	for _, i := range envs {
		switch e := &b.envs[i]; {
		case e.stage != notSent:
			return b.checkNotSent(i)
		case e.state == unreset:
			return fmt.Errorf("environment %d has not been reset; call %s first", i, b.names.reset)
		case e.state == ended && b.mode == Disabled:
			return fmt.Errorf("the episode of environment %d has ended; reset it first", i)
		}
	}
	return nil
}

// planSteps has each environment step, or begin its next episode, unless it has failed. It reports
// whether any is to be reset.
func (b *Batch[A, O]) planSteps(envs []int) (resets bool) {
	for _, i := range envs {
		e := &b.envs[i]
		e.outcome = Outcome{}
		switch e.state {
		case running:
			e.op = opStep
		case ended:
			e.op, e.seed, resets = opReset, nextSeed(e.seed), true
		default:
		}
	}
	return resets
}

// planSameStepReset keeps the end of an episode, and has the next begin.
func (b *Batch[A, O]) planSameStepReset(i int) {
	copy(row(b.finalArray.Data(), i, b.mem.Observation), row(b.mem.observations, i, b.mem.Observation))
	copy(row(b.finalInfoArray.Data(), i, b.mem.Info), row(b.mem.infos, i, b.mem.Info))
	e := &b.envs[i]
	e.op, e.seed = opReset, nextSeed(e.seed)
}

// nextSeed is a step of SplitMix64, so that neighbours' seeds, which begin one
// apart, do not follow each other. Stored results depend on it: do not change it.
func nextSeed(seed uint64) uint64 {
	z := seed + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// failures returns the distinct errors of some environments.
func (b *Batch[A, O]) failures(envs []int) error {
	var distinct []error
	var seen map[*Error]bool // A step that goes well must not allocate.
	for _, i := range envs {
		e := &b.envs[i]
		if e.state != failed || seen[e.failure] {
			continue
		}
		if seen == nil {
			seen = map[*Error]bool{}
		}
		seen[e.failure] = true
		distinct = append(distinct, b.stillFailed(e.failure))
	}
	return multierr.Combine(distinct...)
}

// stillFailed narrows a failure to the environments that the caller now has to reset for it.
func (b *Batch[A, O]) stillFailed(failure *Error) *Error {
	over := func(i int) bool {
		e := &b.envs[i]
		return e.state != failed || e.failure != failure || e.stage != notSent
	}
	if !slices.ContainsFunc(failure.Envs, over) {
		return failure
	}
	return &Error{slices.DeleteFunc(slices.Clone(failure.Envs), over), failure.Err}
}
