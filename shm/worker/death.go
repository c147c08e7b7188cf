package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A killing is why the owner has killed a worker.
type killing struct {
	reason   error // is what its calls get
	expected bool  // says that the death is no news, so that Flush and Close leave it out
}

// kill ends the process. The first reason stays. s is locked.
func (s *session) kill(k killing) {
	if s.killed == nil && !s.exited.IsSet() {
		s.killed = &k
	}
	s.output.stopBlocking()
	_ = s.process.Signal(os.Kill) // It fails only if the worker is already gone.
}

// listen takes the worker's greeting and then its answers, until the socket fails.
// That is the first sign of a death: the process does not count as ended before its
// output has been taken, which a blocked Writer would put off for ever.
func (s *session) listen() {
	_, err := readAnswer(s.lender.conn)
	if err == nil {
		s.mu.Lock()
		s.greeted = true
		s.progress.Broadcast()
		s.mu.Unlock()
		err = s.lender.takeAnswers()
	}
	s.output.stopBlocking()
	// If its end has closed, it is most likely on its way out, and its exit will say why.
	leaving := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
	if !leaving || !s.exited.WaitUpTo(s.patience()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kill(killing{reason: fmt.Errorf("it did not answer, and was killed: %w", err)})
	}
}

// run starts the session's other goroutines, and lasts as long as the process.
func (s *session) run() {
	defer s.settled.Set()
	defer s.joinChecks()()
	var reader sync.WaitGroup
	reader.Go(s.read)
	go s.watch()
	go s.listen()

	exit := s.process.Wait(context.Background())
	s.exited.Set()
	s.wakeReader()
	s.link.owner.Wake()
	reader.Wait()
	s.lender.forgetAll()

	s.mu.Lock()
	s.exchange()
	quitting := s.quitting
	s.mu.Unlock()
	// Whoever hears of the death can then read the worker's last words. A Close that is
	// under way waits for those itself.
	if !quitting {
		s.output.drain()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.death, s.deathIsDue = s.describeDeath(exit), !s.expects(exit)
	for _, c := range s.pending[s.head:] {
		if c.mode == sent {
			s.lostSent++
		}
		s.lostFuture = s.lostFuture || c.mode == queued && c.def != quit
		c.end(s.death)
	}
	s.pending, s.head, s.unsent = nil, 0, nil
	s.progress.Broadcast()
	s.watchdog.Broadcast()
}

// expects reports whether this end of the process is no news to the user. s is locked.
func (s *session) expects(exit error) bool {
	var failed *proc.ExitError
	switch {
	case !s.greeted: // Start says what became of it.
		return true
	case errors.Is(exit, lifecycle.ErrClosed): // A Shutdown's deadline has passed.
		return true
	case errors.As(exit, &failed):
		return failed.Signal == syscall.SIGKILL && s.killed != nil && s.killed.expected
	}
	return exit == nil && s.quitting && s.queued() == 0
}

// describeDeath describes the end of the process. s is locked.
func (s *session) describeDeath(exit error) *Error {
	e := &Error{Index: s.index, Pid: s.process.Pid(), Dead: true, Err: errors.New("exited with code 0")}
	var failed *proc.ExitError
	var caught syscall.Signal
	e.Output, caught = s.output.last(errors.As(exit, &failed) && failed.Code == goCrashCode)
	if c := s.oldest(); c != nil {
		e.Func = c.def.name
	}
	switch {
	case failed == nil:
	case failed.Signal != 0:
		e.Signal, e.Err = failed.Signal, fmt.Errorf("killed by signal %d (%v)", failed.Signal, failed.Signal)
	case caught != 0:
		e.Signal, e.Err = caught, fmt.Errorf("crashed with signal %d (%v)", caught, caught)
	case failed.Code >= 0:
		e.Err = fmt.Errorf("exited with code %d", failed.Code)
	default:
		e.Err = failed.Unwrap()
	}
	if errors.Is(exit, lifecycle.ErrClosed) {
		e.Err = fmt.Errorf("%w: %w", s.closedError(), e.Err)
	}
	if s.killed != nil && e.Signal == syscall.SIGKILL {
		e.Err = s.killed.reason
	}
	return e
}

// takeSentErrors returns, once, how sent calls have failed or been lost. Nothing else
// can tell of those, so it does not matter who has had the death. s is locked.
func (s *session) takeSentErrors() error {
	err := s.failedSent.Take("sent calls failed")
	if s.lostSent == 0 {
		return err
	}
	lost := *s.death
	lost.Err = fmt.Errorf("%w; %s did not finish", lost.Err, units.Count(int64(s.lostSent), "sent call"))
	s.lostSent, s.deathIsDue = 0, false
	return multierr.Append(err, &lost)
}

// takeDeath returns the death, once, if that is due. s is locked.
func (s *session) takeDeath() error {
	if !s.deathIsDue {
		return nil
	}
	s.deathIsDue = false
	return s.death
}
