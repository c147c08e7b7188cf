package sim

import (
	"context"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/wait"
)

// A Step or a Reset is one round, which goes this way. Send and Receive take the same parts
// for one environment at a time.
//
//	planSteps      step.go           gives each environment its op: a step, a reset or none
//	prepareResets  placement.go      makes instances, and replaces workers, for those to be reset
//	ask            here              writes the ops to the slots in shared memory, and tells each host
//	runner.do      runner.go         calls the Env: from local.finish, or in a worker from runner.serve
//	host.finish    remote_steps.go   waits for a worker, and kills one that is stuck
//	takeResult     here              reads the outcome from the slot

// execute carries out the ops of some environments, at the same time in every host. envs are
// in order, and resets says whether any of them is to be reset. It looks at no others, so
// that resetting one takes the same time in a batch of any size.
func (b *Batch[A, O]) execute(ctx context.Context, envs []int, resets bool) {
	if resets {
		b.prepareResets(ctx, envs)
	}
	if resets && b.workers > 0 {
		var cancel context.CancelFunc
		ctx, cancel = extend(ctx)
		defer cancel()
	}
	b.ask(envs)
	// The host that was asked last tends to finish last, so one sleep often does for all.
	for _, p := range slices.Backward(b.busy) {
		p.busy = false
		if err := p.finish(ctx); err != nil {
			b.lose(p, err)
		}
	}
	clear(b.busy)
	b.busy = b.busy[:0]
	for _, i := range envs {
		if !b.takeResult(i) {
			extended, cancel := extend(ctx)
			b.evict(extended, i, nil)
			cancel()
		}
	}
}

// ask begins a round. Neighbours in one host make one request.
func (b *Batch[A, O]) ask(envs []int) {
	for len(envs) > 0 {
		first, n := &b.envs[envs[0]], 1
		if first.op != opNone {
			b.writeSlot(envs[0], false)
			for ; n < len(envs) && envs[n] == envs[0]+n && b.envs[envs[n]].placement == first.placement && b.envs[envs[n]].op != opNone; n++ {
				b.writeSlot(envs[n], false)
			}
			p := first.placement
			p.ask(span{envs[0], envs[0] + n})
			if !p.busy {
				p.busy, b.busy = true, append(b.busy, p)
			}
		}
		envs = envs[n:]
	}
}

// writeSlot writes the op of environment i to its slot.
func (b *Batch[A, O]) writeSlot(i int, sent bool) {
	// An unchanged slot can stay in its worker's cache.
	if e, s := &b.envs[i], &b.mem.slots[i]; s.op != e.op || s.seed != e.seed || s.sent != sent {
		s.op, s.seed, s.sent = e.op, e.seed, sent
	}
}

// takeResult takes the answer, if any is due, from the slot of environment i. It reports false if
// the environment has failed there, and so must be evicted.
func (b *Batch[A, O]) takeResult(i int) bool {
	e, s := &b.envs[i], &b.mem.slots[i]
	op := e.op
	e.op = opNone
	switch {
	case op == opNone:
	case s.failed:
		return false
	case op == opReset:
		e.state = running
	case s.outcome.Done():
		e.state, e.outcome = ended, s.outcome
	default:
		e.outcome = s.outcome
	}
	return true
}

// overtime is how long the batch may go on with its own affairs once the caller's context has ended.
const overtime = 5 * time.Second

// extend gives the workers that did finish in time their overtime for what has to
// follow, if a neighbour has used the caller's context up.
func extend(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return wait.Outlast(ctx, overtime)
}
