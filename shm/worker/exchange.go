package worker

import (
	"context"
	"errors"
)

// exchange sends what now fits, and settles the calls that have been answered.
// s is locked.
func (s *session) exchange() {
	if s.death != nil {
		return
	}
	moved := false
	if len(s.unsent) > 0 {
		s.unsent = s.link.requests.put(s.unsent)
		if len(s.unsent) == 0 {
			s.unsent, moved = nil, true
			s.hasUnsent.Store(false)
		}
		s.link.worker.Wake()
	}
	if s.inbox.fill(&s.link.replies) {
		for f, ok := s.inbox.next(); ok; f, ok = s.inbox.next() {
			s.answer(f)
			moved = true
		}
		s.link.worker.Wake() // It may be waiting for room.
	}
	if s.inbox.garbled {
		s.kill(killing{reason: errors.New("it has overwritten the memory that calls travel through, and was killed")})
	}
	if moved {
		s.progress.Broadcast()
	}
}

// answer ends the oldest call with its reply. s is locked.
func (s *session) answer(f frame) {
	c := s.oldest()
	if c == nil || c.seq != f.seq {
		s.inbox.garbled = true
		return
	}
	s.pending[s.head] = nil
	s.head++
	var err error
	switch {
	case c.mode == cancelled:
		s.cancelled--
		err = context.Canceled
	case c.recalled != nil:
		s.cancelled--
		err = c.recalled
	case f.kind == kindError:
		err = decodeError(f.body)
	case c.mode != sent && c.out != nil:
		s.decoder.Buf = f.body
		err = c.def.out.Decode(&s.decoder, c.out)
	}
	if err != nil {
		e := &Error{Index: s.index, Pid: s.process.Pid(), Func: c.def.name, Err: err}
		if remote := new(remoteError); errors.As(err, &remote) && remote.panicked {
			e.Output, _ = s.output.last(false)
		}
		err = e
	}
	if c.mode == sent {
		s.failedSent.Add(err)
	}
	c.end(err)
}

func (s *session) wakeReader() {
	select {
	case s.readerNeeded <- struct{}{}:
	default:
	}
}

// read settles the calls that nobody is spinning for, until the process exits.
func (s *session) read() {
	ready := func() bool {
		return s.link.replies.used() != 0 || s.exited.IsSet() || s.hasUnsent.Load() && s.link.requests.used() < ringSize
	}
	for range s.readerNeeded {
		for busy := true; busy; {
			s.mu.Lock()
			s.exchange()
			busy = s.queued() > 0 && !s.inbox.garbled
			s.mu.Unlock()
			if busy {
				s.link.owner.Sleep(ready, 0)
			}
			if s.exited.IsSet() {
				return
			}
		}
	}
}
