package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker/internal/cstdio"
	"github.com/tenure/tenure/shm/worker/internal/wire"
)

var (
	mainCalled atomic.Bool
	self       atomic.Pointer[server] // is set in a worker
)

// Main makes this process a worker if it was started as one, and then never
// returns. Otherwise it returns at once. Call it first in main or TestMain:
// whatever comes before it also runs in every worker, with the same arguments.
//
// A worker outlives SIGTERM and SIGINT, which are its owner's to handle, unless they come
// through [Worker.Process].
func Main() {
	mainCalled.Store(true)
	value, ok := os.LookupEnv(envVar)
	if !ok {
		return
	}
	// C libraries that keep state by thread can rely on this.
	runtime.LockOSThread()
	outliveJobSignals()
	// Even on one processor, the goroutine that maps arrays should not wait for the one that serves.
	if runtime.NumCPU() == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
	err := os.Unsetenv(envVar) // The worker's own children are not workers.
	if err == nil {
		err = serve(value)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "worker: %v; %s is for Tenure's own use\n", err, envVar)
		os.Exit(1)
	}
	os.Exit(0)
}

// Scope returns, in a worker, the scope for state that lasts as long as the worker
// does. It is closed when the worker is, and its error reaches the owner. In any
// other process it is nil.
func Scope() *lifecycle.Scope {
	if s := self.Load(); s != nil {
		return s.scope
	}
	return nil
}

// Index returns, in a worker, its index within its team or its batch of environments, and elsewhere -1.
func Index() int {
	if s := self.Load(); s != nil {
		return s.index
	}
	return -1
}

// Cancelled reports whether the call that this worker is running has been given
// up by its caller. It is cheap enough for an inner loop.
func Cancelled() bool {
	s := self.Load()
	if s == nil {
		return false
	}
	seq := s.link.running.Load()
	return seq != 0 && s.link.cancelFlag(seq).Load() == seq
}

// A server is the worker's side.
type server struct {
	index    int
	scope    *lifecycle.Scope
	link     *link
	borrower borrower

	call       *lifecycle.Scope
	keepArrays bool // says that the arrays of that call outlast it
	decoder    wire.Decoder
	encoder    wire.Encoder
}

func serve(index string) (err error) {
	s := new(server)
	s.borrower.segments, s.borrower.kept = map[uint64]*segment.Segment{}, map[uint64]*lifecycle.Scope{}
	if s.index, err = strconv.Atoi(index); err != nil {
		return err
	}
	if s.borrower.conn, err = unixConn(socketFD); err != nil {
		return err
	}
	g, err := mapAndClose(linkFD, int(unsafe.Sizeof(link{})), true)
	if err != nil {
		return err
	}
	s.link, s.scope, s.decoder.Overlay = linkAt(g.Mem), lifecycle.NewScope("worker", lifecycle.Permanent()), s.overlay
	self.Store(s)
	nameProcess()
	if err := writeAnswer(s.borrower.conn, nil); err != nil {
		return err
	}
	go func() {
		s.borrower.serve()
		os.Exit(1) // The owner is gone.
	}()

	returned := false
	defer func() {
		if recovered := recover(); recovered != nil {
			panic(recovered)
		} else if !returned {
			fmt.Fprintln(os.Stderr, "worker: a function called runtime.Goexit")
			os.Exit(1)
		}
	}()
	s.loop()
	returned = true
	return nil
}

func (s *server) loop() {
	var in inbox
	requests := &s.link.requests
	for {
		f, ok := in.next()
		if !ok {
			if in.garbled {
				panic("something has overwritten the memory that calls travel through")
			}
			if in.start < len(in.buf) {
				s.link.owner.Wake() // It is waiting to write the rest.
			}
			s.link.worker.Await(func() bool { return requests.used() != 0 })
			in.fill(requests)
			continue
		}
		s.reply(f)
		if f.kind == kindQuit {
			return
		}
	}
}

func (s *server) reply(f frame) {
	e := &s.encoder
	e.Buf = beginFrame(trim(e.Buf))
	kind, panicked := s.encodeReply(f)
	if panicked != nil {
		// Only its text goes, because the value may be an error whose methods panic.
		e.Buf, kind = appendError(beginFrame(e.Buf), errors.New(panicked.Error()), true), kindError
	}
	replies := &s.link.replies
	for rest := endFrame(e.Buf, f.seq, kind); ; {
		rest = replies.put(rest)
		s.link.owner.Wake()
		if len(rest) == 0 {
			return
		}
		s.link.worker.Await(func() bool { return replies.used() < ringSize })
	}
}

// encodeReply runs f, and appends its result or its error. It also catches a panic in
// that error's own methods.
func (s *server) encodeReply(f frame) (kind byte, panicked error) {
	defer errs.Catch(&panicked)
	if err := s.run(f); err != nil {
		s.encoder.Buf = appendError(beginFrame(s.encoder.Buf), err, false)
		return kindError, nil
	}
	return kindResult, nil
}

func (s *server) run(f frame) error {
	// This comes first, since the owner kills a worker that it finds inside such a call.
	if s.link.cancelFlag(f.seq).Load() == f.seq {
		return context.Canceled
	}
	s.link.running.Store(f.seq)
	defer s.link.running.Store(0)
	if f.kind == kindQuit {
		defer cstdio.Flush()
		return s.scope.Close()
	}
	length, n := binary.Uvarint(f.body)
	name := f.body[n : n+int(length)]
	registry.RLock()
	def := registry.byName[string(name)]
	registry.RUnlock()
	if def == nil {
		return fmt.Errorf("the worker has no function %q; call Define in a package-level declaration, so that it runs before Main", name)
	}
	s.decoder.Buf = f.body[n+len(name):]
	return lifecycle.Run(def.name, func(call *lifecycle.Scope) error {
		s.call, s.keepArrays = call, def.keepsArrays
		return def.serve(call, &s.decoder, &s.encoder)
	})
}

func (s *server) overlay(array any, id uint64, offset int, shape []int) error {
	g, err := s.borrower.segment(id)
	if err != nil {
		return err
	}
	home := s.call
	if s.keepArrays {
		home = s.borrower.keep(id, s.scope)
	}
	return segment.Overlay(array, home, g, offset, shape)
}
