package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/internal/wait"
)

// A stage says where an environment is between Send and Receive.
type stage uint8

const (
	notSent  stage = iota // is the caller's to read and to step
	inFlight              // has been sent
	ready                 // has finished or failed, and waits to be received
)

// An asyncState is what a batch keeps track of between Send and Receive.
type asyncState struct {
	pending  int        // counts the environments that are under way or ready
	ready    queue[int] // holds the latter, in the order in which they finished
	finished []int      // is scratch space for collect
	received []int      // is the result of Receive
	anyNews  func() bool

	releaseClock func() // is nil unless the StepTimeout of pending steps needs the clock kept
}

func (b *Batch[A, O]) newAsyncState() asyncState {
	n := len(b.envs)
	return asyncState{ready: newQueue[int](n), finished: make([]int, 0, n), received: make([]int, 0, n), anyNews: func() bool {
		return slices.ContainsFunc(b.placements, func(p *placement) bool { return p.sent > 0 && p.hasNews() })
	}}
}

// Send starts a step of each of envs, with its [Batch.Action], and does not wait for it.
// Each gives what it would in [Batch.Step], automatic resets included. Until
// [Batch.Receive] has returned an environment, it has no observation, its action must not
// be touched, and any call that needs it is an error. After an error nothing has been sent.
//
// One that has failed is received at once, with its error. ctx bounds only the
// replacement of a worker, under [RestartAbove].
func (b *Batch[A, O]) Send(ctx context.Context, envs ...int) error {
	loan, err := b.enter(ctx, "send to")
	if err != nil {
		return err
	}
	defer loan.Return()
	if b.needsThread() {
		envs := slices.Clone(envs) // Otherwise every caller's would escape to the heap.
		return b.onThread(ctx, "send to", func(ctx context.Context) error { return b.Send(ctx, envs...) })
	}
	chosen, err := b.choose(envs)
	if err := cmp.Or(err, b.checkCanStep(chosen)); err != nil {
		return b.fail("send to", err)
	}
	resets := b.planSteps(chosen)
	b.setPending(b.pending + len(chosen))
	for _, i := range chosen {
		b.envs[i].stage = inFlight
	}
	if resets {
		b.prepareResets(ctx, chosen)
	}
	for _, i := range envs {
		b.dispatch(i)
	}
	return nil
}

// setPending also keeps the clock going while steps are timed, since their caller is elsewhere.
func (b *Batch[A, O]) setPending(n int) {
	b.pending = n
	if n > 0 && b.releaseClock == nil && b.timeout > 0 && b.workers > 0 {
		b.releaseClock = wait.Keep()
	} else if n == 0 && b.releaseClock != nil {
		b.releaseClock()
		b.releaseClock = nil
	}
}

// dispatch gives the op of an environment to its host. With none, it is ready.
func (b *Batch[A, O]) dispatch(i int) {
	e := &b.envs[i]
	if e.op == opNone {
		b.markReady(i)
		return
	}
	b.writeSlot(i, true)
	e.placement.send(i)
	e.placement.sent++
}

func (b *Batch[A, O]) markReady(i int) {
	if e := &b.envs[i]; e.stage == inFlight {
		e.stage = ready
		b.ready.push(i)
	}
}

// Receive waits for the first n of the environments that have been sent to finish, or for
// all if there are fewer, and returns their indices in that order. The slice is valid until
// the next Receive. Their observations, outcomes and infos stay until they are next
// sent, stepped or reset.
//
// Those that have failed are among them, and the error then holds an [*Error] for each cause. If
// ctx ends first, Receive returns no indices and that error, and the steps go on: call it again.
// It is an error if nothing has been sent. Without [Workers], Receive is where the steps run.
func (b *Batch[A, O]) Receive(ctx context.Context, n int) ([]int, error) {
	const op = "receive from"
	loan, err := b.enter(ctx, op)
	if err != nil {
		return nil, err
	}
	defer loan.Return()
	switch {
	case b.needsThread():
		var received []int
		err := b.onThread(ctx, op, func(ctx context.Context) (err error) { received, err = b.Receive(ctx, n); return err })
		return received, err
	case n < 1:
		return nil, b.fail(op, fmt.Errorf("it was asked for %d environments; ask for one or more", n))
	case b.pending == 0:
		return nil, b.fail(op, fmt.Errorf("no environment is under way; call %s first", b.names.send))
	}
	want := min(n, b.pending)
	if err := b.awaitReady(ctx, want); err != nil {
		return nil, b.fail(op, err)
	}
	b.setPending(b.pending - want)
	b.received = b.received[:want]
	for k := range b.received {
		i := b.ready.pop()
		b.received[k], b.envs[i].stage = i, notSent
	}
	return b.received, b.fail(op, b.failures(b.received))
}

// awaitReady returns once n environments are ready, or with the error of an exit.
func (b *Batch[A, O]) awaitReady(ctx context.Context, n int) error {
	exits, all := b.exits(ctx), &b.completionArray.Data()[0]
	for b.ready.len < n {
		before := all.finished.Load()
		found := b.collect(ctx)
		if b.ready.len >= n {
			break
		}
		if err := exits.Err(); err != nil {
			return err
		}
		if found || futex.Spin(func() bool { return all.finished.Load() != before }) {
			continue
		}
		if err := sleep(&all.owner, exits, b.anyNews); err != nil {
			return err
		}
	}
	return nil
}

// collect takes in the news of every host, and reports whether there was any. Its calls to
// workers outlast ctx, which may be a short one that only polls.
func (b *Batch[A, O]) collect(ctx context.Context) (found bool) {
	finished := b.finished
	for _, p := range b.placements {
		if p.sent == 0 {
			continue
		}
		var err error
		before := len(finished)
		finished, err = p.collect(finished)
		p.sent -= len(finished) - before
		if err != nil {
			b.lose(p, err)
			found = true
		}
	}
	slices.SortFunc(finished, func(i, j int) int { return cmp.Compare(b.mem.slots[i].finishOrder, b.mem.slots[j].finishOrder) })
	for k, i := range finished {
		if !b.takeResult(i) {
			longer, cancel := wait.Outlast(ctx, overtime)
			b.evict(longer, i, nil)
			cancel()
		} else if b.mode == SameStep && b.envs[i].state == ended {
			b.planSameStepReset(i)
			b.prepareWithinReceive(ctx, finished[k:k+1])
		}
		b.dispatch(i)
	}
	return found || len(finished) > 0
}

// prepareWithinReceive is prepareResets for one environment, which allocates only if it must call a worker.
func (b *Batch[A, O]) prepareWithinReceive(ctx context.Context, envs []int) {
	sh := b.envs[envs[0]].shard
	unmeasured := b.retireIfOverLimit(sh, envs)
	if unmeasured != nil || b.envs[envs[0]].placement != sh.current {
		longer, cancel := wait.Outlast(ctx, overtime)
		defer cancel()
		ctx = longer
	}
	b.prepareShard(ctx, sh, envs, unmeasured)
}
