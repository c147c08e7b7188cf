package sim

import (
	"context"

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
// and nothing can cut its calls short.
type local[A, O any] struct {
	runner  *runner[A, O]
	buffers *buffers[A, O]
	span    span
}

func (h *local[A, O]) open(_ context.Context, i int) (sizes, error) { return h.runner.open(i) }
func (h *local[A, O]) close(_ context.Context, i int) error         { return h.runner.close(i) }
func (h *local[A, O]) begin(s span)                                 { h.span = s }
func (h *local[A, O]) exceeds(lifecycle.Usage) bool                 { return false }

func (h *local[A, O]) finish(context.Context) error {
	h.runner.round(h.buffers, h.span)
	return nil
}
