package worker

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/errs/backlog"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker/internal/wire"
)

// A session is the owner's side of one worker process. Its goroutines are all started
// with the process, and callers only wake them, so that none of them, and no timer,
// comes to belong to a caller's testing/synctest bubble.
//
//	goroutine     waits for
//	run           the end of the process, and then settles every call
//	read          the replies that no caller is spinning for
//	watch         a call to outlast the Timeout, or its Grace once cancelled
//	listen        the worker's answers on the socket
type session struct {
	config
	index   int
	scope   *lifecycle.Scope
	process *proc.Process
	output  *capture
	lender  *lender
	origin  wait.Origin

	// link may be touched under a loan of memory, under mu while death is nil,
	// and by the reader.
	memory *lifecycle.Ref[*segment.Segment]
	link   *link

	readerNeeded chan struct{} // tells the reader that there is something to wait for
	hasUnsent    atomic.Bool   // says that unsent is not empty
	exited       wait.Event    // is set when the process is gone
	settled      wait.Event    // is set when every call has ended too

	mu       sync.Mutex
	progress wait.Cond // tells of a greeting, a reply, room in the ring, quitting or death
	greeted  bool      // says that the worker has reached Main
	quitting bool      // says that stop has begun
	seq      uint64    // is the number of the newest call
	pending  []*call   // holds the calls that have not ended, in order, from head on
	head     int
	unsent   []byte // is the part of the last requests that did not fit in the ring
	inbox    inbox
	decoder  wire.Decoder

	watchdog  wait.Cond // tells watch that there is more to look after
	watching  bool      // says that watch is looking after the Timeout
	cancelled int       // counts the pending calls that have been cancelled or recalled

	killed     *killing       // is why the owner killed the process, if it did
	death      *Error         // is what every call gets, once the process is gone
	deathIsDue bool           // says that Flush or Close must return death, since nobody has had or expects it
	failedSent backlog.Errors // holds the errors that sent calls have returned
	lostSent   int            // counts the sent calls that ended with the process, and are not yet reported
	lostWork   error          // is the part of stop's error that is about sent calls and output
	lostFuture bool           // says that a call of Go ended with the process

	// crashIsDue says that only stop has returned a death that took a call of Go with it, and
	// that closing did not cause. Restart, which drops that error, must then keep the death.
	crashIsDue atomic.Bool
}

var encoders = sync.Pool{New: func() any { return new(requestEncoder) }}

type requestEncoder struct {
	wire.Encoder
	call *call
}

func (e *requestEncoder) lend(b *segment.Block) (uint64, error) {
	ref, made := b.Ref.(*lifecycle.Ref[*segment.Block])
	if !made {
		return 0, errs.Unmade("lend", "array", "shm.NewArray")
	}
	loan, err := ref.Borrow()
	if err != nil {
		return 0, err
	}
	if !b.Lent.Load() && !b.Lent.Swap(true) {
		unexported.OnDeadline(ref.Handle(), b.Recall)
	}
	e.call.loans = append(e.call.loans, &loan)
	return e.call.session.lender.lend(b.Segment)
}

// submit copies the argument, and queues the call when there is room.
func (s *session) submit(ctx context.Context, c *call, in unsafe.Pointer) (err error) {
	c.session = s
	e := encoders.Get().(*requestEncoder)
	e.call = c
	if e.Lend == nil {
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
	if err := c.def.in.Encode(&e.Encoder, in); err != nil {
		return fmt.Errorf("call %s: the argument cannot travel: %w", c.def.name, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	full := func() bool { return s.queued() >= s.queue || len(s.unsent) > 0 }
	if err := s.waitWhile(wait.Exits{Context: ctx}, func() bool { return full() && c.recalledBlock() == nil }); err != nil {
		return s.describe(c.def.name, fmt.Errorf("waiting for room in its queue: %w", err))
	}
	if s.quitting {
		return fmt.Errorf("call %s in %s: %w", c.def.name, s.scope.Path(), s.closedError())
	}
	if s.death != nil {
		s.deathIsDue = false
		return s.death
	}
	if full() {
		return s.describe(c.def.name, recallError(c.recalledBlock()))
	}
	s.push(c, e.Buf, kindCall)
	return nil
}

func (s *session) queued() int { return len(s.pending) - s.head }

// oldest returns the call that the worker is inside or comes to next, or nil.
func (s *session) oldest() *call {
	if s.queued() == 0 {
		return nil
	}
	return s.pending[s.head]
}

// waitWhile waits until busy is false or no more calls will be taken. s is locked,
// but not during the wait.
func (s *session) waitWhile(x wait.Exits, busy func() bool) error {
	for s.death == nil && !s.quitting && busy() {
		s.exchange()
		if !busy() {
			break
		}
		s.wakeReader()
		if err := s.progress.Wait(&s.mu, x); err != nil {
			return err
		}
	}
	return nil
}

// push queues c, whose frame is in buf. s is locked.
func (s *session) push(c *call, buf []byte, kind byte) {
	s.seq++
	c.seq = s.seq
	if s.head > 0 && s.head >= s.queued() {
		n := copy(s.pending, s.pending[s.head:])
		clear(s.pending[n:])
		s.pending, s.head = s.pending[:n], 0
	}
	s.pending = append(s.pending, c)
	endFrame(buf, c.seq, kind)
	if len(s.unsent) == 0 {
		buf = s.link.requests.put(buf)
		s.link.worker.Wake()
	}
	if len(buf) > 0 {
		s.unsent = append(s.unsent, buf...)
		s.hasUnsent.Store(true)
		s.link.owner.Wake() // There may be room already.
	}
	if c.mode != awaited || len(buf) > 0 {
		s.wakeReader()
	}
	if s.timeout > 0 && !s.watching {
		s.watching = true
		s.watchdog.Broadcast()
	}
}
