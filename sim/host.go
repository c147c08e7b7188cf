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

	// begin starts a round, and finish waits for it.
	begin(ctx context.Context)
	finish(w waiter) error

	// exceeds reports whether the host has outgrown a limit.
	exceeds(limit lifecycle.Usage) bool
}

// local is a host in this process.
type local[A, O any] struct {
	runner *runner[A, O]
	round  func() error // made once, so that a step does not allocate
}

func newLocal[A, O any](r *runner[A, O], b *buffers[A, O]) *local[A, O] {
	return &local[A, O]{r, func() error { r.round(b); return nil }}
}

func (h *local[A, O]) open(_ context.Context, i int) (sizes, error) { return h.runner.open(i) }
func (h *local[A, O]) close(_ context.Context, i int) error         { return h.runner.close(i) }
func (h *local[A, O]) begin(context.Context)                        {}
func (h *local[A, O]) finish(waiter) error                          { return h.runner.scope.DoOnThread(h.round) }
func (h *local[A, O]) exceeds(lifecycle.Usage) bool                 { return false }
