package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/wire"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A session is the owner's side of one worker process.
type session struct {
	config
	index   int
	scope   *lifecycle.Scope
	process *proc.Process
	output  *capture
	lender  *lender

	// link may be touched under a loan of memory, under mu while dead is nil,
	// and by the reader.
	memory *lifecycle.Ref[*segment.Segment]
	link   *link

	needed  chan struct{} // tells the reader that there is something to wait for
	exited  atomic.Bool
	backlog atomic.Bool   // unsent is not empty
	settled chan struct{} // closed when the process is gone and every call has ended

	mu       sync.Mutex
	seq      uint64
	pending  []*call // in order, from head on
	head     int
	unsent   []byte // the part of the last requests that did not fit in the ring
	inbox    inbox
	decoder  wire.Decoder
	progress chan struct{} // made by those who wait for room
	watching bool          // for a call that outlasts the timeout
	quitting bool
	killedBy error
	dead     error // what every call gets, once the process is gone
	told     bool  // somebody has had that
	errs     []error
	moreErrs int
}

var encoders = sync.Pool{New: func() any { return new(requestEncoder) }}

type requestEncoder struct {
	wire.Encoder
	call *call
}

func (e *requestEncoder) lend(b *segment.Block) (uint64, error) {
	loan, err := b.Ref.Borrow()
	if err != nil {
		return 0, err
	}
	e.call.loans = append(e.call.loans, &loan)
	return e.call.session.lender.lend(b.Segment)
}

// submit copies the argument, and queues the call when there is room.
func (s *session) submit(ctx context.Context, c *call, in unsafe.Pointer) (err error) {
	c.session = s
	e := encoders.Get().(*requestEncoder)
	if e.call = c; e.Lend == nil {
		e.Lend = e.lend
	}
	defer func() {
		e.call, e.Buf = nil, trim(e.Buf)
		encoders.Put(e)
		if err != nil {
			c.returnLoans()
		}
	}()
	e.Buf = append(binary.AppendUvarint(beginFrame(e.Buf), uint64(len(c.def.name))), c.def.name...)
	if err := c.def.in.Encode(&e.Encoder, in); errors.Is(err, errUnreachable) {
		<-s.settled
	} else if err != nil {
		return fmt.Errorf("call %s: the argument cannot travel: %w", c.def.name, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	full := func() bool { return s.queued() >= s.queue || len(s.unsent) > 0 }
	if err := s.waitWhile(ctx, full); err != nil {
		return s.describe(c.def.name, fmt.Errorf("waiting for room in its queue: %w", err))
	}
	if s.quitting {
		return fmt.Errorf("call %s in %s: %w", c.def.name, s.scope.Path(), lifecycle.ErrClosed)
	}
	if s.dead != nil {
		s.told = true
		return s.dead
	}
	s.push(c, e.Buf, kindCall)
	return nil
}

func (s *session) queued() int { return len(s.pending) - s.head }

// waitWhile waits, with s locked, until busy is false or no more calls will end.
func (s *session) waitWhile(ctx context.Context, busy func() bool) error {
	for s.dead == nil && !s.quitting && busy() {
		if s.exchange(); !busy() {
			break
		}
		if s.progress == nil {
			s.progress = make(chan struct{})
		}
		progress := s.progress
		s.wakeReader()
		s.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		if s.mu.Lock(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (s *session) push(c *call, buf []byte, kind byte) {
	s.seq++
	c.seq = s.seq
	if s.head > 0 && s.head >= s.queued() {
		n := copy(s.pending, s.pending[s.head:])
		clear(s.pending[n:])
		s.pending, s.head = s.pending[:n], 0
	}
	s.pending = append(s.pending, c)
	if endFrame(buf, c.seq, kind); len(s.unsent) == 0 {
		buf = s.link.requests.put(buf)
		s.link.worker.Ring()
	}
	if len(buf) > 0 {
		s.unsent = append(s.unsent, buf...)
		s.backlog.Store(true)
		s.link.owner.Ring() // there may be room already
	}
	if c.mode != awaited || len(buf) > 0 {
		s.wakeReader()
	}
	if s.timeout > 0 && !s.watching {
		s.watching = true
		s.watchForHang(0, time.Time{})
	}
}

func (s *session) wakeReader() {
	select {
	case s.needed <- struct{}{}:
	default:
	}
}

// exchange sends what now fits, and settles the calls that have been answered.
// s is locked.
func (s *session) exchange() {
	if s.dead != nil {
		return
	}
	moved := false
	if len(s.unsent) > 0 {
		if s.unsent = s.link.requests.put(s.unsent); len(s.unsent) == 0 {
			s.unsent, moved = nil, true
			s.backlog.Store(false)
		}
		s.link.worker.Ring()
	}
	if s.inbox.fill(&s.link.replies) {
		for f, ok := s.inbox.next(); ok; f, ok = s.inbox.next() {
			s.answer(f)
			moved = true
		}
		s.link.worker.Ring() // it may be waiting for room
	}
	if s.inbox.garbled {
		s.kill(errors.New("it has overwritten the memory that calls travel through, and was killed"))
	}
	if moved {
		s.announce()
	}
}

func (s *session) announce() {
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
}

func (s *session) answer(f frame) {
	if s.queued() == 0 || s.pending[s.head].seq != f.seq {
		s.inbox.garbled = true
		return
	}
	c := s.pending[s.head]
	s.pending[s.head] = nil
	s.head++
	var err error
	if f.kind == kindError {
		err = decodeError(f.body)
	} else if c.out != nil && c.mode <= queued {
		s.decoder.Buf = f.body
		err = c.def.out.Decode(&s.decoder, c.out)
	}
	if c.mode == cancelled {
		err = context.Canceled
	}
	if err != nil {
		e := &Error{Index: s.index, Pid: s.process.Pid(), Func: c.def.name, Err: err}
		if remote := new(remoteError); errors.As(err, &remote) && remote.panicked {
			e.Output, _ = s.output.last(false)
		}
		err = e
	}
	c.end(err)
}

// read settles the calls that nobody is spinning for, until the process exits.
func (s *session) read() {
	for range s.needed {
		for busy := true; busy; {
			s.mu.Lock()
			s.exchange()
			busy = s.queued() > 0 && !s.inbox.garbled
			s.mu.Unlock()
			if busy {
				s.link.owner.Sleep(func() bool {
					return s.link.replies.used() != 0 || s.exited.Load() || s.backlog.Load() && s.link.requests.used() < ringSize
				}, 0)
			}
			if s.exited.Load() {
				return
			}
		}
	}
}

// run lasts as long as the process.
func (s *session) run() {
	defer close(s.settled)
	var reader sync.WaitGroup
	reader.Go(s.read)
	exit := s.process.Wait(context.Background())
	s.exited.Store(true)
	s.wakeReader()
	s.link.owner.Ring()
	reader.Wait()
	s.lender.forgetAll()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchange()
	s.dead = s.obituary(exit)
	for _, c := range s.pending[s.head:] {
		c.end(s.dead)
		// Only this error can say that a sent call never ran.
		s.told = s.told && (c.mode != dropped || c.def == quit || errors.Is(exit, lifecycle.ErrClosed))
	}
	s.told = s.told || s.quitting && s.queued() == 0 && exit == nil
	s.pending, s.head, s.unsent = nil, 0, nil
	s.announce()
}

// kill ends the process, for the reason that its calls will get. s is locked.
func (s *session) kill(reason error) {
	if s.killedBy == nil {
		s.killedBy = reason
	}
	_ = s.process.Signal(os.Kill) // fails only if it is already gone
}

// watchForHang looks at the worker a few times in each timeout, for as long as
// it has calls. seq is the one that it has been inside since the time given.
func (s *session) watchForHang(seq uint64, since time.Time) {
	time.AfterFunc(s.timeout/4, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.watching = s.queued() > 0; !s.watching {
			return
		}
		// A stopped worker is stuck before its call rather than inside it.
		s.exchange()
		if s.queued() == 0 || s.pending[s.head].seq != seq {
			seq, since = s.seq+1-uint64(s.queued()), time.Now()
		} else if time.Since(since) >= s.timeout {
			s.kill(fmt.Errorf("hung: %w: it spent over %v on one call, and was killed", os.ErrDeadlineExceeded, s.timeout))
		}
		s.watchForHang(seq, since)
	})
}

const maxKeptErrors = 8

func (s *session) keep(err error) {
	if len(s.errs) < maxKeptErrors {
		s.errs = append(s.errs, err)
	} else {
		s.moreErrs++
	}
}

// takeErrors returns what nobody has been told yet. s is locked.
func (s *session) takeErrors() error {
	err := multierr.Combine(s.errs...)
	if s.moreErrs > 0 {
		err = multierr.Append(err, fmt.Errorf("and %d more sent calls failed", s.moreErrs))
	}
	if s.dead != nil && !s.told {
		err, s.told = multierr.Append(err, s.dead), true
	}
	s.errs, s.moreErrs = nil, 0
	return err
}

var quit = &definition{name: "closing its scope"}

// stop is the first step of closing: the worker finishes its queue, closes its
// own scope and exits, or is killed.
func (s *session) stop() error {
	s.mu.Lock()
	s.quitting = true
	if s.announce(); s.dead == nil {
		s.push(&call{request: request{mode: dropped}, def: quit, session: s}, beginFrame(nil), kindQuit)
	}
	s.mu.Unlock()
	overdue := time.AfterFunc(s.grace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		wanted := 0
		for _, c := range s.pending[s.head:] {
			if c.mode != cancelled && c.def != quit {
				wanted++
			}
		}
		s.told = s.told || wanted == 0 && s.queued() > 1 // stuck in a call whose caller has had its error
		s.kill(fmt.Errorf("%w: it had not ended after the grace period of %v, and was killed with %d calls unfinished; call Flush first, or raise Grace",
			lifecycle.ErrClosed, s.grace, wanted))
	})
	defer overdue.Stop()
	<-s.settled
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takeErrors()
}
