package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/lifecycle"
)

// A call keeps its arrays from closing. So when the deadline of a Shutdown passes over an
// array, the calls that hold it are recalled: the worker sees them as cancelled, but
// whoever wanted their results still hears what became of them.

// recallError is the result of a call that holds b.
func recallError(b *segment.Block) error {
	return fmt.Errorf("%w at the deadline of a Shutdown: one of its arrays is %w", context.Canceled, unexported.ClosedError(b.Ref))
}

// recall cancels the queued calls that hold b, and wakes those that wait for room.
func (s *session) recall(b *segment.Block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchange() // A call that has been answered keeps its result.
	for _, c := range s.pending[s.head:] {
		holds := slices.ContainsFunc(c.loans, func(loan *lifecycle.Loan[*segment.Block]) bool { return loan.Value == b })
		if holds && !c.stopping() {
			c.askToStop()
			c.recalled = recallError(b)
		}
	}
	s.progress.Broadcast()
}

// recalledBlock returns an array of c's over which the deadline of a Shutdown has passed, or nil.
func (c *call) recalledBlock() *segment.Block {
	for _, loan := range c.loans {
		if loan.Value.Recalled.Load() {
			return loan.Value
		}
	}
	return nil
}
