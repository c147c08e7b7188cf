package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A Worker is a copy of this program that runs functions. It stays valid when
// its process is replaced. Its methods may be called from any goroutine.
type Worker struct {
	config     config
	index      int
	home       *lifecycle.Scope
	session    atomic.Pointer[session]
	restarting sync.Mutex
}

// Start starts a worker that belongs to s, and waits until it is serving. It is an
// error if this program has not called [Main]. On error nothing is left.
func Start(s *lifecycle.Scope, opts ...Option) (*Worker, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("start worker: %w", err)
	}
	return start(s, "worker", 0, c)
}

func start(s *lifecycle.Scope, name string, index int, c config) (*Worker, error) {
	w := &Worker{config: c, index: index}
	if _, err := s.Build(name, func(home *lifecycle.Scope) error { w.home = home; return w.launch() }); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Worker) launch() error {
	s, err := launch(w.home, w.index, w.config)
	if err == nil {
		w.session.Store(s)
	}
	return err
}

var errNilWorker = errors.New("the worker is nil; check the error from Start, or the index")

func (w *Worker) submit(ctx context.Context, c *call, in unsafe.Pointer) error {
	err := c.def.usable()
	switch {
	case err != nil:
	case w == nil:
		err = errNilWorker
	case ctx == nil:
		err = errNilContext
	case ctx.Err() != nil:
		err = ctx.Err()
	default:
		return w.session.Load().submit(ctx, c, in)
	}
	return fmt.Errorf("call %s: %w", c.def.name, err)
}

// Process returns the worker's present process: to measure it, to learn its pid
// or to signal it. It stays the worker's.
func (w *Worker) Process() *proc.Process { return w.session.Load().process }

// Flush waits until the calls queued so far have ended. It returns the errors of
// those made with [Func.Send], and the worker's death if no call has returned it.
func (w *Worker) Flush(ctx context.Context) error {
	if w == nil {
		return errNilWorker
	}
	if ctx == nil {
		return errNilContext
	}
	s := w.session.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.seq
	unfinished := func() bool { return s.queued() > 0 && s.pending[s.head].seq <= last }
	if err := s.waitWhile(ctx, unfinished); err != nil {
		return s.describe("", fmt.Errorf("waiting for its queue: %w", err))
	}
	if s.quitting {
		return fmt.Errorf("flush %s: %w", w.home.Path(), lifecycle.ErrClosed)
	}
	return s.takeErrors()
}

// Restart replaces the worker's process, dead or alive, with a new one, which has
// none of its state. The old one ends as in [Worker.Close], and calls meanwhile
// get [lifecycle.ErrClosed]. The error is about the new process alone: to hear of
// the old one's, call [Worker.Flush] first.
func (w *Worker) Restart() error {
	if w == nil {
		return errNilWorker
	}
	w.restarting.Lock()
	defer w.restarting.Unlock()
	_ = w.session.Load().scope.Close() // its failure is why it is being replaced
	return w.launch()
}

// Close lets the worker finish its queue and close its [Scope], and kills it after
// the [Grace] period. It returns any failure that no call has returned.
func (w *Worker) Close() error { return w.Handle().Close() }

// Handle returns the handle of the worker's entry in its scope.
func (w *Worker) Handle() lifecycle.Handle {
	if w == nil {
		return lifecycle.Handle{}
	}
	return w.home.Handle()
}
