package worker

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/errs/backlog"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A Worker is a copy of this program that runs functions. It stays valid when
// its process is replaced. Its methods may be called from any goroutine.
type Worker struct {
	config  config
	index   int
	home    *lifecycle.Scope
	origin  wait.Origin
	session atomic.Pointer[session]

	restarting turn

	mu       sync.Mutex
	lostWork backlog.Errors // holds what was lost with processes that Restart has replaced
	crashed  []*session     // holds the replaced processes that died under a Future, until Flush or Close

	// reporter is the entry through which Close returns lostWork. Only the Restart
	// that is under way uses it.
	reporter lifecycle.Handle
}

func init() {
	unexported.Grace = func(w any) time.Duration { return w.(*Worker).config.grace }
	unexported.WorkerIndex = func(index int) any { return option(func(c *config) { c.firstIndex = index }) }
	unexported.KeepArrays = func(fn any) { fn.(interface{ keepArrays() }).keepArrays() }
}

// Start starts a worker that belongs to s, and waits until it is serving. It is an
// error if this program has not called [Main]. On error nothing is left.
func Start(s *lifecycle.Scope, opts ...Option) (*Worker, error) {
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("start worker: %w", err)
	}
	return start(context.Background(), s, "worker", c.firstIndex, c)
}

func start(ctx context.Context, s *lifecycle.Scope, name string, index int, c config) (*Worker, error) {
	w := &Worker{config: c, index: index}
	_, err := s.Build(name, func(home *lifecycle.Scope) error {
		w.home, w.origin = home, wait.OriginOf(home)
		if _, isFile := c.sink.w.(*os.File); !isFile && c.sink.w != nil {
			w.origin = wait.Here() // The caller's Writer may use the bubble's channels.
		}
		ctx, stop := wait.Carry(ctx)
		defer stop()
		return w.origin.Do(func() error { return w.launch(ctx, s) })
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Worker) launch(ctx context.Context, owner *lifecycle.Scope) error {
	const mostTries = 3
	s, err := launch(ctx, owner, w.home, w.index, w.config)
	for tries := 1; tries < mostTries && diedOfJobSignal(err); tries++ {
		s, err = launch(ctx, owner, w.home, w.index, w.config)
	}
	if err == nil {
		w.session.Store(s)
	}
	return err
}

func (w *Worker) made() bool { return w != nil && w.home != nil }

// checkMade returns an error for a nil or zero worker.
func (w *Worker) checkMade(op string) error {
	if !w.made() {
		return errs.Unmade(op, "worker", "worker.Start")
	}
	return nil
}

func (w *Worker) submit(ctx context.Context, c *call, in unsafe.Pointer) error {
	err := c.def.usable()
	switch {
	case err != nil:
	case !w.made():
		return w.checkMade("call " + c.def.name)
	case ctx == nil:
		err = errs.ErrNilContext
	case ctx.Err() != nil:
		err = ctx.Err()
	default:
		return w.session.Load().submit(ctx, c, in)
	}
	return fmt.Errorf("call %s: %w", c.def.name, err)
}

// Process returns the worker's present process: to measure it, to learn its pid
// or to signal it. It stays the worker's. SIGTERM and SIGINT end the worker only if
// they are sent with its Signal method.
func (w *Worker) Process() *proc.Process {
	if !w.made() {
		return nil
	}
	return w.session.Load().process
}

// Flush waits until the calls queued so far have ended. It returns the errors of
// those made with [Func.Send], also before a Restart, and the worker's death if no
// call has returned it.
func (w *Worker) Flush(ctx context.Context) error {
	if err := w.checkMade("flush"); err != nil {
		return err
	}
	if ctx == nil {
		return errs.ErrNilContext
	}
	s := w.session.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.seq
	unfinished := func() bool { return s.queued() > 0 && s.oldest().seq <= last }
	if err := s.waitWhile(wait.Exits{Context: ctx}, unfinished); err != nil {
		return s.describe("", fmt.Errorf("waiting for its queue: %w", err))
	}
	if s.quitting {
		return fmt.Errorf("flush %s: %w", w.home.Path(), unexported.ClosedError(w.home))
	}
	return multierr.Combine(w.takeLostWork(), s.takeSentErrors(), s.takeDeath())
}

// Restart replaces the worker's process, dead or alive, with a new one, which has
// none of its state. The old one ends as in [Worker.Close], and calls meanwhile
// get [lifecycle.ErrClosed]. The error is about the new process alone: to hear how
// the old one died, call [Worker.Flush] first. Sent calls that failed or were lost
// in it, and output that was dropped, are reported by the next Flush, or by Close. So
// is a crash under a call of [Func.Go], unless a call or a Future has returned it by then.
func (w *Worker) Restart() error {
	if err := w.checkMade("restart"); err != nil {
		return err
	}
	// On a scope's thread, a second Restart could come to wait on top of the first.
	return w.origin.DoOffThread(func() error {
		if err := w.restarting.take(wait.Exits{Owners: [2]wait.Owner{w.home}}); err != nil {
			return errs.Op("restart", w.home.Path(), err)
		}
		defer w.restarting.give()
		// Only the Close that has run the release gets an error, and so must pass it on.
		old := w.session.Load()
		closeErr := old.scope.Close()
		if closeErr != nil && (old.lostWork != nil || old.crashIsDue.Load()) {
			if err := w.keepLostWork(old); err != nil {
				return err
			}
		}
		return w.launch(context.Background(), w.home)
	})
}

// keepLostWork saves what was lost with old, for Flush or Close. If Close has already
// begun, the new entry is refused and released at once, so that the result holds it.
func (w *Worker) keepLostWork(old *session) (refused error) {
	_ = w.reporter.Detach() // It fails if there is none, or it has closed.
	w.mu.Lock()
	w.lostWork.Add(old.lostWork)
	// Until it is reported, a Future may yet be asked for the crash. Only a few are kept for that.
	const mostCrashes = 8
	w.crashed = slices.DeleteFunc(append(w.crashed, old), func(s *session) bool { return !s.crashIsDue.Load() })
	w.settleCrashes(len(w.crashed) - mostCrashes)
	w.mu.Unlock()
	w.reporter, refused = w.home.Defer("earlier processes", w.takeLostWork)
	return refused
}

func (w *Worker) takeLostWork() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settleCrashes(len(w.crashed))
	return w.lostWork.Take("restarts lost work")
}

// settleCrashes counts the n oldest crashes as lost work, unless a Future has returned
// them. w is locked.
func (w *Worker) settleCrashes(n int) {
	n = max(n, 0)
	for _, s := range w.crashed[:n] {
		if s.crashIsDue.Swap(false) {
			w.lostWork.Add(s.death)
		}
	}
	w.crashed = slices.Delete(w.crashed, 0, n)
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
