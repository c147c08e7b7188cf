package sim

import (
	"context"
	"time"
)

// execute carries out the ops of a span of environments, at the same time in every host.
// resets says whether any of them is a reset.
func (b *Batch[A, O]) execute(ctx context.Context, envs span, resets bool) {
	if resets {
		b.arrange(ctx, envs)
	}
	if resets && b.workers > 0 {
		var cancel context.CancelFunc
		ctx, cancel = extend(ctx)
		defer cancel()
	}
	for i := envs.from; i < envs.to; i++ {
		e, s := &b.envs[i], &b.mem.slots[i]
		var id uint32
		if e.op != opNone {
			id, e.place.busy = e.place.id, true
		}
		// An unchanged slot can stay in its worker's cache.
		if s.op != e.op || s.host != id || s.seed != e.seed {
			s.op, s.host, s.seed = e.op, id, e.seed
		}
	}
	b.round(ctx, envs)

	tidy := resets
	for i := envs.from; i < envs.to; i++ {
		e, s := &b.envs[i], &b.mem.slots[i]
		op := e.op
		e.op = opNone
		switch {
		case op == opNone:
		case s.failed:
			extended, cancel := extend(ctx)
			b.evict(extended, i)
			cancel()
			tidy = true
		case op == opReset:
			e.state, e.place.used = running, true
		case s.outcome.Done():
			e.state, e.outcome = ended, s.outcome
		default:
			e.outcome = s.outcome
		}
	}
	if tidy {
		b.dismissIdle()
	}
}

func (b *Batch[A, O]) round(ctx context.Context, envs span) {
	for _, p := range b.places {
		if p.busy {
			p.begin(envs)
		}
	}
	for _, p := range b.places {
		if p.busy {
			p.busy = false
			if err := p.finish(ctx); err != nil {
				b.lose(p, err)
			}
		}
	}
}

// extend gives the workers that did finish in time a little longer for what has to
// follow, if a neighbour has used the caller's context up.
func extend(ctx context.Context) (context.Context, context.CancelFunc) {
	const overtime = 5 * time.Second
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), overtime)
}
