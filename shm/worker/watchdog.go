package worker

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/tenure/tenure/internal/wait"
)

// leastPatience is how long a worker gets for a step that takes it no time, however
// short its Grace or Timeout: on a busy machine it first has to be scheduled.
const leastPatience = time.Second

// patience returns how long the worker may take over such a step.
func (s *session) patience() time.Duration { return max(s.grace, leastPatience) }

// watch kills a worker that has hung. It sleeps while there is nothing to time, and
// lasts until the process is gone.
func (s *session) watch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var newest uint64       // is what s.seq was at the last look
	var oldest *call        // is what s.oldest was
	var since time.Duration // is when that call was first seen there
	for s.death == nil {
		s.exchange()
		now := wait.Now()
		if c := s.oldest(); c != oldest {
			oldest, since = c, now
		}
		// It goes on until a whole pause has passed without a call, so that a stream
		// of short calls does not wake it once for each.
		s.watching = s.timeout > 0 && (oldest != nil || s.seq != newest)
		newest = s.seq

		var pause time.Duration // Zero means until it is woken.
		if s.watching {
			pause = s.checkTimeout(oldest, now-since)
		}
		if s.cancelled > 0 {
			next := s.checkCancelled(oldest, now, now-since)
			pause = min(cmp.Or(pause, next), next)
		}
		if s.killed != nil || s.exited.IsSet() {
			pause = 0
		}
		_ = s.watchdog.Wait(&s.mu, wait.Exits{Timeout: pause}) // Either way it is time to look.
	}
}

// checkTimeout kills a worker that has been inside c for too long, or in front of it
// because it has been stopped. It returns when to look again.
func (s *session) checkTimeout(c *call, spent time.Duration) time.Duration {
	if c != nil && spent >= s.timeout {
		s.kill(killing{reason: fmt.Errorf("hung: %w: it spent over %v on one call, and was killed", os.ErrDeadlineExceeded, s.timeout)})
	}
	return max(s.timeout/4, 1)
}

// checkCancelled does the same if c has been cancelled.
func (s *session) checkCancelled(c *call, now, spent time.Duration) time.Duration {
	if !c.stopping() {
		return s.patience() / 4 // A later call has been.
	}
	left := s.grace - (now - c.cancelledAt)
	if s.link.running.Load() != c.seq {
		left = max(left, s.patience()-spent) // A worker that can run is about to skip it.
	}
	if left <= 0 {
		reason := fmt.Errorf("hung: it was still inside %s %v after that call was cancelled, and was killed", c.def.name, s.grace)
		if c.recalled != nil {
			reason = fmt.Errorf("%w: %w", reason, c.recalled)
		}
		s.kill(killing{reason: reason, expected: c.mode == cancelled}) // Such a caller has had its error.
	}
	return max(min(left, s.patience()/4), 1)
}
