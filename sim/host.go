package sim

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/lifecycle"
)

// A host is the batch's view of a runner, here or in a worker. An environment's slot says
// what it is to do, and it is asked or sent only once until it has done that.
type host interface {
	open(ctx context.Context, i int) (description, error)
	close(ctx context.Context, i int) error

	// ask adds environments to a round without waiting for the host, and finish waits
	// for them all. Its error means that the host is lost.
	ask(span)
	finish(ctx context.Context) error

	// send starts one environment outside a round. collect appends those that have
	// finished since, and waits for no worker. Its error means that the host is lost.
	// hasNews reports whether collect would return either.
	send(i int)
	collect(finished []int) ([]int, error)
	hasNews() bool
}

// local is a host in this process. The batch calls it on the scope's thread, if any,
// and nothing can cut the call of one environment short.
type local[A, O any] struct {
	runner *runner[A, O]
	batch  *Batch[A, O]
	asked  queue[span]
	sent   queue[int]
}

func (k *Kind[C, A, O]) startLocal(s *lifecycle.Scope, b *Batch[A, O], config *C, sh *shard) (host, error) {
	r, err := k.newRunner(s, sh.span, *config)
	return &local[A, O]{r, b, newQueue[span](sh.len()), newQueue[int](sh.len())}, err
}

func (h *local[A, O]) open(_ context.Context, i int) (description, error) { return h.runner.open(i) }
func (h *local[A, O]) close(_ context.Context, i int) error               { return h.runner.close(i) }
func (h *local[A, O]) ask(s span)                                         { h.asked.push(s) }
func (h *local[A, O]) send(i int)                                         { h.sent.push(i) }
func (h *local[A, O]) hasNews() bool                                      { return h.sent.len > 0 }

// finish fails the environments that it has not reached when ctx ends or the batch closes.
// They keep their instances, which are sound, for the next reset.
func (h *local[A, O]) finish(ctx context.Context) error {
	var skipped []int
	var cause error
	for begun := false; h.asked.len > 0; {
		s := h.asked.pop()
		for i := s.from; i < s.to; i++ {
			if begun && cause == nil {
				cause = h.interruption(ctx)
			}
			begun = true
			if cause == nil {
				h.runner.do(&h.batch.mem, i)
			} else {
				skipped = append(skipped, i)
			}
		}
	}
	if cause != nil {
		h.batch.markFailed(fmt.Errorf("not reached: %w", cause), skipped...)
	}
	return nil
}

// interruption returns why a round must end early, or nil.
func (h *local[A, O]) interruption(ctx context.Context) error {
	if h.batch.interrupted.Load() {
		return unexported.ClosedError(h.batch.home)
	}
	return ctx.Err()
}

// collect steps the environment that was sent first.
func (h *local[A, O]) collect(finished []int) ([]int, error) {
	i := h.sent.pop()
	h.runner.do(&h.batch.mem, i)
	return append(finished, i), nil
}
