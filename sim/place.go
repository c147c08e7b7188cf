package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// A lane is a range of environments that share a host. While that is being
// replaced, some are still in older ones.
type lane struct {
	index, from, to int
	current         *placement // where new episodes go; nil if there is none yet
}

// A placement is a host with its books.
type placement struct {
	host
	id    uint32
	lane  *lane
	scope *lifecycle.Scope

	members int
	used    bool // an episode has begun in it
	busy    bool // it has work in this round
	checked bool // against the limit, in this round
}

func (b *Batch[A, O]) newPlacement(l *lane) *placement {
	b.lastID++
	p := &placement{id: b.lastID, lane: l}
	b.places = append(b.places, p)
	return p
}

func (b *Batch[A, O]) launch(p *placement) (err error) {
	p.scope, err = b.hostScope.Build(fmt.Sprint("host ", p.lane.index), func(s *lifecycle.Scope) (err error) {
		p.host, err = b.newHost(s, p)
		return err
	})
	return err
}

// arrange sees to it that each environment about to be reset has an instance, in
// a host that is within its limit.
func (b *Batch[A, O]) arrange(ctx context.Context) {
	for _, p := range b.places {
		p.checked = false
	}
	for i := range b.envs {
		e := &b.envs[i]
		if e.op != opReset {
			continue
		}
		if p := e.lane.current; p != nil && p.used && !p.checked {
			if p.checked = true; p.exceeds(b.limit) {
				e.lane.current = nil
			}
		}
		if e.place != nil && e.place != e.lane.current {
			b.moveOut(ctx, i)
		}
		if e.place == nil {
			b.moveIn(ctx, i)
		}
	}
}

// moveOut closes the instance of an environment that is between episodes.
func (b *Batch[A, O]) moveOut(ctx context.Context, i int) {
	p := b.vacate(i)
	err := p.close(ctx, i)
	if isDeath(err) {
		b.lose(p, err)
	}
	b.keep(err)
	b.dismissIdle() // before its successor starts, so that the two never add up
}

func (b *Batch[A, O]) vacate(i int) *placement {
	p := b.envs[i].place
	b.envs[i].place = nil
	p.members--
	return p
}

func (b *Batch[A, O]) moveIn(ctx context.Context, i int) {
	e := &b.envs[i]
	if e.lane.current == nil {
		p := b.newPlacement(e.lane)
		if err := b.launch(p); err != nil {
			b.markFailed(err, i)
			return
		}
		e.lane.current = p
		b.restarts++
	}
	p := e.lane.current
	size, err := p.open(ctx, i)
	if err == nil {
		if err = b.checkSizes(size); err != nil {
			err = multierr.Append(err, p.close(ctx, i))
		}
	}
	if err == nil {
		e.place = p
		p.members++
	} else if isDeath(err) {
		b.lose(p, err, i)
	} else {
		b.markFailed(err, i)
	}
}

// evict closes an environment that has failed, whose state is now unknown.
func (b *Batch[A, O]) evict(ctx context.Context, i int) {
	p := b.vacate(i)
	if err := p.close(ctx, i); isDeath(err) {
		b.lose(p, err, i)
	} else {
		b.markFailed(err, i)
	}
}

func isDeath(err error) bool {
	var e *worker.Error
	return errors.As(err, &e) && e.Dead
}

// lose fails every environment in a host that is gone, and any others given.
func (b *Batch[A, O]) lose(p *placement, err error, envs ...int) {
	for i := p.lane.from; i < p.lane.to; i++ {
		if b.envs[i].place == p {
			b.vacate(i)
			envs = append(envs, i)
		}
	}
	if p.lane.current == p {
		p.lane.current = nil
	}
	// First, because until the process is gone it could write an observation.
	_ = p.scope.Close() // would repeat err
	slices.Sort(envs)
	b.markFailed(err, envs...)
}

func (b *Batch[A, O]) markFailed(err error, envs ...int) {
	failure := &Error{envs, err}
	for _, i := range envs {
		e := &b.envs[i]
		e.state, e.op, e.failure, e.outcome = failed, opNone, failure, Outcome{}
		clear(row(b.mem.observations, i, b.mem.Observation))
	}
}

// dismissIdle ends the hosts that have been replaced and are empty.
func (b *Batch[A, O]) dismissIdle() {
	b.places = slices.DeleteFunc(b.places, func(p *placement) bool {
		idle := p.members == 0 && p != p.lane.current
		if idle {
			b.keep(p.scope.Close())
		}
		return idle
	})
}

// keep saves, for Close, an error that is no live environment's.
func (b *Batch[A, O]) keep(err error) {
	const most = 8
	if len(multierr.Errors(b.errs)) < most {
		b.errs = multierr.Append(b.errs, err)
	}
}
