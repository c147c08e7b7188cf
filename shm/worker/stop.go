package worker

import (
	"errors"
	"fmt"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// quit stands for the last call of every worker.
var quit = &definition{name: "closing its scope"}

// release is the first step of closing: the worker finishes its queue, closes its
// own scope and exits, or is killed.
func (s *session) release() error {
	last := &call{request: request{mode: queued}, def: quit, session: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quitting = true
	s.progress.Broadcast()
	switch {
	case s.death != nil:
	case s.greeted:
		s.push(last, beginFrame(nil), kindQuit)
	default:
		s.kill(killing{reason: s.closedError()}) // It has no work, so it needs no grace.
	}
	return wait.OffThread(func() error { return s.stop(last) })
}

// closedError is lifecycle.ErrClosed, with whoever has closed the worker.
func (s *session) closedError() error { return unexported.ClosedError(s.scope) }

// stop waits for the end that release has asked for, and returns what nobody has
// been told.
func (s *session) stop(last *call) error {
	// The grace period is for its queue. With that done, it still needs a moment to leave.
	if !s.exited.WaitUpTo(s.grace) && (s.hasWork() || !s.exited.WaitUpTo(s.patience()-s.grace)) {
		s.killOverdue()
	}
	s.settled.Wait()
	var dropped error
	if err := s.output.close(); err != nil {
		dropped = &Error{Index: s.index, Pid: s.process.Pid(), Err: err}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostWork = multierr.Append(s.takeSentErrors(), dropped)
	s.crashIsDue.Store(s.deathIsDue && s.lostFuture && !errors.Is(s.death, lifecycle.ErrClosed))
	err := multierr.Append(s.lostWork, s.takeDeath())
	if !last.endedByDeath() {
		err = multierr.Append(err, last.err)
	}
	return err
}

// hasWork reports whether any call ahead of the last is still to end.
func (s *session) hasWork() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchange()
	return s.queued() > 1
}

func (s *session) killOverdue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchange()
	wanted := 0
	for _, c := range s.pending[s.head:] {
		if c.mode != cancelled && c.def != quit {
			wanted++
		}
	}
	if s.queued() == 1 {
		s.kill(killing{reason: fmt.Errorf("%w: it had not closed its scope after %v, and was killed; raise Grace", s.closedError(), s.patience())})
		return
	}
	s.kill(killing{
		reason: fmt.Errorf("%w: it had not ended after the grace period of %v, and was killed with %s unfinished; call Flush first, or raise Grace",
			s.closedError(), s.grace, units.Count(int64(wanted), "call")),
		// It had only to exit, or is stuck in a call whose caller has had its error.
		expected: wanted == 0,
	})
}
