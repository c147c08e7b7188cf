package sim

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/lifecycle"
)

// A host is the batch's view of a runner, here or in a worker. An error that is a
// *worker.Error with Dead set means that all of its environments are lost.
type host interface {
	open(ctx context.Context, i int) (sizes, error)
	close(ctx context.Context, i int) error

	// begin starts a round without waiting for the host, and finish waits for it.
	begin(span)
	finish(ctx context.Context) error

	// exceeds reports whether the host has outgrown a limit.
	exceeds(limit lifecycle.Usage) bool
}

// local is a host in this process. The batch calls it on the scope's thread, if any,
// and nothing can cut the call of one environment short.
type local[A, O any] struct {
	runner *runner[A, O]
	batch  *Batch[A, O]
	span   span
}

func (h *local[A, O]) open(_ context.Context, i int) (sizes, error) { return h.runner.open(i) }
func (h *local[A, O]) close(_ context.Context, i int) error         { return h.runner.close(i) }
func (h *local[A, O]) begin(s span)                                 { h.span = s }
func (h *local[A, O]) exceeds(lifecycle.Usage) bool                 { return false }

// finish fails the environments that it has not reached when ctx ends or the batch closes.
// They keep their instances, which are sound, for the next reset.
func (h *local[A, O]) finish(ctx context.Context) error {
	b := h.batch
	left, cause := h.runner.round(&b.mem, h.span, func() error {
		if b.interrupted.Load() {
			return lifecycle.ErrClosed
		}
		return ctx.Err()
	})
	if cause == nil {
		return nil
	}
	var skipped []int
	for i := left.from; i < left.to; i++ {
		if b.envs[i].op != opNone {
			skipped = append(skipped, i)
		}
	}
	b.markFailed(fmt.Errorf("not reached: %w", cause), skipped...)
	return nil
}
