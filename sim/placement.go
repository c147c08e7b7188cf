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

// A shard is a range of environments that share a host. While that is being
// replaced, some are still in older ones.
type shard struct {
	span
	index   int
	current *placement // is where new episodes go, or nil if there is none yet
}

// A placement is a host, with what the batch keeps track of for it.
type placement struct {
	host
	shard *shard
	scope *lifecycle.Scope
	gauge *gauge // is nil unless the host is a worker with a limit

	members int
	sent    int  // counts the members that it has been sent, and that are not yet collected
	busy    bool // says that it has work in this round
}

// retired reports whether p has been replaced, and is empty.
func (p *placement) retired() bool { return p.members == 0 && p != p.shard.current }

func (b *Batch[A, O]) newPlacement(sh *shard) *placement {
	p := &placement{shard: sh}
	b.placements = append(b.placements, p)
	return p
}

// closeIfRetired ends a host that has been replaced, once it is empty.
func (b *Batch[A, O]) closeIfRetired(p *placement) {
	if p.retired() {
		b.backlog.Add(p.scope.Close())
	}
}

// launch makes the host of p.
func (b *Batch[A, O]) launch(ctx context.Context, p *placement) (err error) {
	if err := awaitThread(b.thread, b.exits(ctx)); err != nil {
		return err
	}
	p.scope, err = b.hostScope.Build(fmt.Sprint("host ", p.shard.index), func(s *lifecycle.Scope) (err error) {
		if b.workers == 0 {
			p.host, err = b.newHost(s, p.shard)
			return err
		}
		// Closing its scope ends the start of a worker. Build's close then waits for that one.
		stop := wait.OnExit(b.exits(ctx), func(error) { _ = s.Close() })
		err = b.origin.DoOffThread(func() (err error) {
			p.host, err = b.newHost(s, p.shard)
			return err
		})
		if givenUp := stop(); givenUp != nil {
			return fmt.Errorf("starting worker %d: %w", p.shard.index, givenUp)
		}
		return err
	})
	if h, ok := p.host.(*remote[A, O]); ok && err == nil && b.limit != (lifecycle.Usage{}) {
		p.gauge = newGauge(h.worker.Process().Pid(), b.limit, b.workers, p.shard.span)
	}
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

// prepareResets sees to it that each environment about to be reset has an instance, in
// a host that is within its limit. envs are in order.
func (b *Batch[A, O]) prepareResets(ctx context.Context, envs []int) {
	b.resetting = b.resetting[:0]
	for _, i := range envs {
		if b.envs[i].op == opReset {
			b.resetting = append(b.resetting, i)
		}
	}
	for envs = b.resetting; len(envs) > 0; {
		sh := b.envs[envs[0]].shard
		n, _ := slices.BinarySearch(envs, sh.to)
		b.prepareShard(ctx, sh, envs[:n], b.retireIfOverLimit(sh, envs[:n]))
		envs = envs[n:]
	}
}

// retireIfOverLimit retires a shard's worker that has gained too much, as envs are about to be reset. The
// error is why it could not be measured.
func (b *Batch[A, O]) retireIfOverLimit(sh *shard, envs []int) error {
	p := sh.current
	if p == nil || p.gauge == nil {
		return nil
	}
	exceeded, err := p.gauge.exceeded(envs)
	if exceeded {
		sh.current = nil
		b.closeIfRetired(p)
	}
	return err
}

func explainUnmeasured(worker int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot measure worker %d for RestartAbove: %w; %s", worker, err, measuringRemedy)
}

// failUnmeasured fails the environments that would have begun an episode with no limit in force.
func (b *Batch[A, O]) failUnmeasured(ctx context.Context, p *placement, envs []int, why error) {
	// A worker that has died cannot be measured either, and then its death is the better reason.
	if err := p.host.(*remote[A, O]).ping(ctx); err != nil {
		b.lose(p, err)
	} else {
		b.markFailed(explainUnmeasured(p.shard.index, why), slices.Clone(envs)...)
	}
}

// prepareShard starts one host at most: what has stopped the first would stop one
// for each environment. unmeasured is the error of retireIfOverLimit.
func (b *Batch[A, O]) prepareShard(ctx context.Context, sh *shard, envs []int, unmeasured error) {
	if unmeasured != nil {
		b.failUnmeasured(ctx, sh.current, envs, unmeasured)
	}
	var obstacle error // is why no more instances are made
	var stranded []int // are the environments that it leaves without one
	launched, exits := false, b.exits(ctx)
	for _, i := range envs {
		e := &b.envs[i]
		if e.op != opReset {
			continue // It has failed meanwhile.
		}
		if e.placement != nil && e.placement == sh.current {
			e.placement.gauge.admit(i)
			continue
		}

		// A call that began after its context had ended would kill a healthy worker.
		if obstacle == nil {
			obstacle = exits.Err()
		}
		if obstacle == nil && e.placement != nil {
			b.closeInstance(ctx, i)
			obstacle = exits.Err()
		}
		if obstacle == nil && sh.current == nil {
			obstacle, launched = b.replaceHost(ctx, sh), true
		}
		if obstacle != nil {
			if e.placement == nil { // Otherwise it has one more episode in the old host.
				stranded = append(stranded, i)
			}
			continue
		}
		death := b.openInstance(ctx, i)
		if launched {
			obstacle = death
		}
	}
	if len(stranded) > 0 {
		b.markFailed(obstacle, stranded...)
	}
}

func (b *Batch[A, O]) replaceHost(ctx context.Context, sh *shard) error {
	b.placements = slices.DeleteFunc(b.placements, (*placement).retired) // They have been dismissed or lost.
	p := b.newPlacement(sh)
	if err := b.launch(ctx, p); err != nil {
		return err
	}
	sh.current = p
	b.restarts++
	return nil
}

// closeInstance closes the instance of an environment that is between episodes.
func (b *Batch[A, O]) closeInstance(ctx context.Context, i int) {
	p := b.vacate(i)
	err := p.close(ctx, i)
	b.backlog.Add(err)
	if isDeath(err) {
		b.lose(p, err)
	} else {
		b.closeIfRetired(p) // It ends before its successor starts, so that the two never add up.
	}
}

func (b *Batch[A, O]) vacate(i int) *placement {
	p := b.envs[i].placement
	b.envs[i].placement = nil
	p.members--
	return p
}

// openInstance makes an instance in the shard's current host, with its settings. If the host dies, it returns how.
func (b *Batch[A, O]) openInstance(ctx context.Context, i int) (death error) {
	e := &b.envs[i]
	p := e.shard.current
	p.gauge.admit(i)
	d, err := p.open(ctx, i)
	switch {
	case isDeath(err):
		b.lose(p, err, i)
		return err
	case err != nil:
		b.markFailed(err, i)
		return nil
	}
	e.placement = p
	p.members++
	err = b.checkDescription(&d)
	for k := 0; k < len(e.settings) && err == nil; k++ {
		if err = e.settings[k].apply(ctx); err != nil {
			err = fmt.Errorf("repeating a Set: %w", err)
		}
	}
	if err != nil && e.placement != nil { // Otherwise the setting has already failed it.
		b.evict(ctx, i, err)
	}
	if e.shard.current == nil {
		return e.failure.Err
	}
	return nil
}

// evict closes an environment that has failed, whose state is now unknown. cause is nil if its host knows why.
func (b *Batch[A, O]) evict(ctx context.Context, i int, cause error) {
	p := b.vacate(i)
	if err := p.close(ctx, i); isDeath(err) {
		b.lose(p, multierr.Append(cause, err), i)
	} else {
		b.markFailed(multierr.Append(cause, err), i)
		b.closeIfRetired(p)
	}
}

func isDeath(err error) bool {
	var e *worker.Error
	return errors.As(err, &e) && e.Dead
}

// lose fails every environment in a host that is gone, and any others given.
func (b *Batch[A, O]) lose(p *placement, err error, envs ...int) {
	for i := p.shard.from; i < p.shard.to; i++ {
		if b.envs[i].placement == p {
			b.vacate(i)
			envs = append(envs, i)
		}
	}
	if p.shard.current == p {
		p.shard.current = nil
	}
	p.sent = 0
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
		b.markReady(i)
	}
}
