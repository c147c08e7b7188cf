package worker

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

// A TeamFunc is a function that all the workers of a team run together.
type TeamFunc[In, Out any] struct{ part *Func[teamArgument[In], Out] }

type teamArgument[In any] struct {
	Barrier *shm.Array[byte]
	In      In
}

// DefineTeam is [Define] for a function that a whole team runs at once. Through its
// [Member], each worker finds its share of the work and waits for the others.
func DefineTeam[In, Out any](name string, fn func(call *lifecycle.Scope, m *Member, in In) (Out, error)) *TeamFunc[In, Out] {
	var part func(*lifecycle.Scope, teamArgument[In]) (Out, error)
	if fn != nil { // Otherwise Define says what is wrong.
		part = func(call *lifecycle.Scope, arg teamArgument[In]) (Out, error) {
			m := &Member{index: Index(), barrier: barrierAt(arg.Barrier.Data())}
			defer m.leave()
			return fn(call, m, arg.In)
		}
	}
	return &TeamFunc[In, Out]{Define(name, part)}
}

// Call runs the function on every worker of the team with the same argument, and returns
// the results in the workers' order. Such calls on one team take turns.
//
// When one worker fails or dies, [Member.Barrier] fails in the others. Call waits for them,
// and returns the failures that are not echoes of the first. If ctx ends, Barrier
// fails too, and the rest is as in [Func.Call].
func (f *TeamFunc[In, Out]) Call(ctx context.Context, team *Team, in In) (results []Out, err error) {
	if f == nil || f.part == nil {
		return nil, errs.Unmade("call", "function", "worker.DefineTeam")
	}
	op := "call " + f.part.def.name
	switch {
	case team.Len() == 0:
		return nil, errs.Unmade(op, "team", "worker.StartTeam")
	case ctx == nil:
		return nil, fmt.Errorf("%s: %w", op, errs.ErrNilContext)
	}
	// On a scope's thread, a second Call could come to wait for its turn on top of the first.
	var failures error
	err = wait.Here().DoOffThread(func() error {
		return team.withBarrier(ctx, func(b barrier) {
			results, failures = f.run(ctx, team, b, teamArgument[In]{team.barrier, in})
		})
	})
	failures = multierr.Append(failures, errs.Op(op+" in", team.home.Path(), err))
	if failures != nil {
		return nil, failures
	}
	return results, nil
}

// withBarrier calls fn with a fresh barrier, once no earlier call can touch that.
func (t *Team) withBarrier(ctx context.Context, fn func(barrier)) error {
	if err := t.turn.take(wait.Exits{Context: ctx, Owners: [2]wait.Owner{t.home}}); err != nil {
		return err
	}
	defer t.turn.give()
	for _, c := range t.abandoned {
		if !c.await(ctx) {
			return fmt.Errorf("waiting for worker %d to leave a cancelled call: %w", c.session.index, ctx.Err())
		}
	}
	t.abandoned = nil
	return t.barrier.Use(func(mem []byte) error {
		b := barrierAt(mem)
		b.reset()
		fn(b)
		return nil
	})
}

// run gives each worker its part, and waits for all of them or for ctx.
func (f *TeamFunc[In, Out]) run(ctx context.Context, team *Team, b barrier, arg teamArgument[In]) (results []Out, failures error) {
	running, completions := make([]*Future[Out], team.Len()), newCompletionQueue()
	r := request{mode: queued, completions: completions, onStop: func() { b.breakFor(callCancelled, 0) }}
	started := 0
	for ; started < team.Len(); started++ {
		running[started], failures = f.part.submit(ctx, team.workers[started], &arg, r)
		if failures != nil {
			b.breakFor(peerFailed, started)
			break
		}
	}
	results = make([]Out, team.Len())
	for range started {
		index, err := completions.take(ctx)
		if err != nil {
			return nil, multierr.Append(failures, abandon(team, running, err))
		}
		results[index], err = running[index].result()
		running[index] = nil
		if err == nil {
			b.breakFor(peerReturned, index)
			continue
		}
		b.breakFor(peerFailed, index)
		if failures == nil || !errors.Is(err, errBarrier) {
			failures = multierr.Append(failures, err)
		}
	}
	return results, failures
}

// abandon cancels the parts that are still running, and describes the first of them.
func abandon[Out any](team *Team, running []*Future[Out], cause error) (err error) {
	for _, part := range running {
		if part == nil {
			continue
		}
		part.cancel()
		team.abandoned = append(team.abandoned, &part.call)
		if err == nil {
			err = part.failure(cause)
		}
	}
	return err
}
