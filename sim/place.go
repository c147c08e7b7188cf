package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// A lane is a range of environments that share a host. While that is being
// replaced, some are still in older ones.
type lane struct {
	span
	index   int
	current *placement // is where new episodes go, or nil if there is none yet
}

// A placement is a host with its books.
type placement struct {
	host
	id    uint32
	lane  *lane
	scope *lifecycle.Scope

	members int
	used    bool // says that an episode has begun in it
	busy    bool // says that it has work in this round
}

// idle reports whether p has been replaced, and is empty.
func (p *placement) idle() bool { return p.members == 0 && p != p.lane.current }

func (b *Batch[A, O]) newPlacement(l *lane) *placement {
	b.lastID++
	p := &placement{id: b.lastID, lane: l}
	b.places = append(b.places, p)
	return p
}

// launch makes the host of p.
func (b *Batch[A, O]) launch(ctx context.Context, p *placement) (err error) {
	if err := awaitThread(b.thread, b.exits(ctx)); err != nil {
		return err
	}
	p.scope, err = b.hostScope.Build(fmt.Sprint("host ", p.lane.index), func(s *lifecycle.Scope) (err error) {
		if b.workers == 0 {
			p.host, err = b.newHost(s, p)
			return err
		}
		// Closing its scope ends the start of a worker. Build's close then waits for that one.
		stop := wait.OnExit(b.exits(ctx), func(error) { _ = s.Close() })
		err = b.origin.DoOffThread(func() (err error) {
			p.host, err = b.newHost(s, p)
			return err
		})
		if givenUp := stop(); givenUp != nil {
			return fmt.Errorf("starting worker %d: %w", p.lane.index, givenUp)
		}
		return err
	})
	return err
}

// awaitThread waits until a scope's thread, if there is one, is free. Once something
// has been made there is no way out, since releasing that needs the thread too.
func awaitThread(thread *wait.Thread, x wait.Exits) error {
	if _, err := thread.Do(x, func() error { return nil }); err != nil {
		return fmt.Errorf("waiting for its thread: %w", err)
	}
	return nil
}

// arrange sees to it that each environment about to be reset has an instance, in
// a host that is within its limit.
func (b *Batch[A, O]) arrange(ctx context.Context, envs span) {
	for i := envs.from; i < envs.to; i = b.envs[i].lane.to {
		l := b.envs[i].lane
		b.arrangeLane(ctx, l, envs.within(l.span))
	}
}

// arrangeLane starts one host at most: what has stopped the first would stop one
// for each environment.
func (b *Batch[A, O]) arrangeLane(ctx context.Context, l *lane, envs span) {
	var obstacle error // is why no more instances are made
	var stranded []int // are the environments that it leaves without one
	checked, launched, exits := false, false, b.exits(ctx)
	for i := envs.from; i < envs.to; i++ {
		e := &b.envs[i]
		if e.op != opReset {
			continue
		}
		if p := l.current; !checked && p != nil && p.used && p.exceeds(b.limit) {
			l.current = nil
		}
		checked = true
		if e.place != nil && e.place == l.current {
			continue
		}

		// A call that began after its context had ended would kill a healthy worker.
		if obstacle == nil {
			obstacle = exits.Err()
		}
		if obstacle == nil && e.place != nil {
			b.moveOut(ctx, i)
			obstacle = exits.Err()
		}
		if obstacle == nil && l.current == nil {
			obstacle, launched = b.replaceHost(ctx, l), true
		}
		if obstacle != nil {
			if e.place == nil { // Otherwise it has one more episode in the old host.
				stranded = append(stranded, i)
			}
			continue
		}
		if death := b.moveIn(ctx, i); launched {
			obstacle = death
		}
	}
	if len(stranded) > 0 {
		b.markFailed(obstacle, stranded...)
	}
}

func (b *Batch[A, O]) replaceHost(ctx context.Context, l *lane) error {
	p := b.newPlacement(l)
	if err := b.launch(ctx, p); err != nil {
		return err
	}
	l.current = p
	b.restarts++
	return nil
}

// moveOut closes the instance of an environment that is between episodes.
func (b *Batch[A, O]) moveOut(ctx context.Context, i int) {
	p := b.vacate(i)
	err := p.close(ctx, i)
	b.backlog.Add(err)
	if isDeath(err) {
		b.lose(p, err)
	} else if p.idle() {
		b.backlog.Add(p.scope.Close()) // It ends before its successor starts, so that the two never add up.
	}
}

func (b *Batch[A, O]) vacate(i int) *placement {
	p := b.envs[i].place
	b.envs[i].place = nil
	p.members--
	return p
}

// moveIn makes an instance in the lane's current host. If that dies, it returns how.
func (b *Batch[A, O]) moveIn(ctx context.Context, i int) (death error) {
	e := &b.envs[i]
	p := e.lane.current
	size, err := p.open(ctx, i)
	if err == nil {
		if err = b.checkSizes(size); err != nil {
			err = multierr.Append(err, p.close(ctx, i))
		}
	}
	switch {
	case err == nil:
		e.place = p
		p.members++
	case isDeath(err):
		b.lose(p, err, i)
		return err
	default:
		b.markFailed(err, i)
	}
	return nil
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
	// This comes first, because until the process is gone it could write an observation.
	b.backlog.Add(p.scope.Close())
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
		if p.idle() {
			b.backlog.Add(p.scope.Close())
		}
		return p.idle()
	})
}
