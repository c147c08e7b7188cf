package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim/internal/bridge"
)

// A servedBatch carries out Python's requests.
type servedBatch[A, O any] struct {
	batch *Batch[A, O]
	columns[A, O]
	list []int // is scratch space for the environments of a request
}

// answerAll returns when Python has gone.
func (sb *servedBatch[A, O]) answerAll(ss *session) error {
	for {
		request, ok := ss.link.Next()
		if !ok {
			sb.finishSent(ss)
			return nil
		}
		ctx := ss.begin(request)
		result, err := sb.do(ctx, request.Op(), ss.link.ReadCall)
		if ctx.Err() != nil {
			sb.killSent()
		}
		ss.end()

		var reply *bridge.Reply
		if err != nil || request.Op() == bridge.OpCall {
			reply = &bridge.Reply{Failure: failureOf(err), Result: result}
		}
		if err := ss.link.Answer(reply); err != nil {
			return err
		}
	}
}

func (sb *servedBatch[A, O]) do(ctx context.Context, op bridge.Op, readCall func() (bridge.Call, error)) (_ any, err error) {
	defer errs.Catch(&err) // The user's MarshalText and UnmarshalText run here.
	switch op {
	case bridge.OpReset:
		return nil, sb.reset(ctx)
	case bridge.OpStep:
		return nil, sb.step(ctx)
	case bridge.OpSend:
		return nil, sb.send(ctx)
	case bridge.OpReceive:
		return nil, sb.receive(ctx)
	case bridge.OpCall:
		call, err := readCall()
		if err != nil {
			return nil, err
		}
		return sb.call(ctx, call)
	}
	return nil, fmt.Errorf("there is no request %d in version %d of the protocol", op, bridge.Version)
}

// listWhere returns the environments whose entry in a column is not zero.
func listWhere[T comparable](scratch []int, column []T) []int {
	var zero T
	for i, entry := range column {
		if entry != zero {
			scratch = append(scratch, i)
		}
	}
	return scratch
}

func (sb *servedBatch[A, O]) reset(ctx context.Context) error {
	b, envs := sb.batch, listWhere(sb.list[:0], sb.chosen)
	if len(envs) == b.Len() && b.pending > 0 {
		// Starting afresh drops what has been sent, with its failures.
		if received, err := b.Receive(ctx, b.pending); len(received) == 0 {
			return err
		}
	}
	seeds := make([]uint64, len(envs))
	for k, i := range envs {
		switch {
		case sb.chosen[i] == bridge.Seeded:
			seeds[k] = sb.newSeeds[i]
		case b.envs[i].state == unreset:
			seeds[k] = rand.Uint64()
		default:
			seeds[k] = nextSeed(b.Seed(i))
		}
	}
	err := b.ResetSome(ctx, envs, seeds)
	sb.publish(b, envs, false)
	return err
}

func (sb *servedBatch[A, O]) step(ctx context.Context) error {
	b := sb.batch
	if err := b.checkCanStep(b.all); err != nil { // The actions of those that have been sent must stay.
		return b.fail("step", err)
	}
	copy(b.Actions(), sb.actions)
	err := b.Step(ctx)
	sb.publish(b, b.all, false)
	return err
}

func (sb *servedBatch[A, O]) send(ctx context.Context) error {
	b, envs := sb.batch, listWhere(sb.list[:0], sb.chosen)
	if err := b.checkCanStep(envs); err != nil {
		return b.fail("send to", err)
	}
	for _, i := range envs {
		copy(b.Action(i), row(sb.actions, i, b.mem.Action))
		sb.ready[i] = false
	}
	return b.Send(ctx, envs...)
}

func (sb *servedBatch[A, O]) receive(ctx context.Context) error {
	b := sb.batch
	if unclaimed := listWhere(sb.list[:0], sb.ready); len(unclaimed) > 0 { // Python was interrupted.
		return b.fail("receive from", b.failures(unclaimed))
	}
	envs, err := b.Receive(ctx, int(min(sb.header.Count, uint32(b.Len()))))
	sb.publish(b, envs, true)
	return err
}

// finishSent gives the steps that have been sent as long as the session gives any other, once Python has gone.
func (sb *servedBatch[A, O]) finishSent(ss *session) {
	if b := sb.batch; b.pending > 0 && b.workers > 0 {
		ss.link.HangUp()
		_, _ = b.Receive(ss.begin(0), b.pending) // Nobody is left to hear of a failure.
		sb.killSent()
		ss.end()
	}
}

// killSent follows a cancelled request. Steps that have been sent outlast a context, and
// would hold up the reset or the Close that Python is waiting for.
func (sb *servedBatch[A, O]) killSent() {
	b := sb.batch
	for _, p := range slices.Clone(b.placements) {
		if h, inWorker := p.host.(*remote[A, O]); inWorker && p.sent > 0 {
			b.lose(p, h.kill(context.Canceled))
		}
	}
}

func (sb *servedBatch[A, O]) call(ctx context.Context, call bridge.Call) (any, error) {
	k := sb.batch.kind
	k.mu.Lock()
	m := k.methods[call.Method]
	k.mu.Unlock()
	if m == nil {
		return nil, fmt.Errorf("%s has no method %q; add it with sim.DefineMethod", k.name, call.Method)
	}
	return m.callFromPython(ctx, sb.batch, call)
}

// An invalid is the error of a value that Python has given.
type invalid struct{ error }

// failureOf returns nil for nil.
func failureOf(err error) *bridge.Failure {
	if err == nil {
		return nil
	}
	f := &bridge.Failure{Message: err.Error(), Invalid: errors.As(err, new(invalid))}
	gather(f, err)
	slices.Sort(f.Envs)
	return f
}

// gather adds to f every environment that err names, and the first output and signal of a worker.
func gather(f *bridge.Failure, err error) {
	switch e := err.(type) { //nolint:errorlint // This is the walk of the tree.
	case *Error:
		f.Envs = append(f.Envs, e.Envs...)
		var died *worker.Error
		if errors.As(e.Err, &died) && f.Signal == 0 && f.Output == "" {
			f.Signal, f.Output = int(died.Signal), died.Output
		}
	case interface{ Unwrap() error }:
		gather(f, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range e.Unwrap() {
			gather(f, each)
		}
	}
}
