//go:build linux || darwin

package stalls

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/stalls/slowstart"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

var (
	idle   = worker.Define("idle", func(*lifecycle.Scope, []byte) (int, error) { return 0, nil })
	touch  = worker.Define("touch", func(_ *lifecycle.Scope, a *shm.Array[byte]) (int, error) { return len(a.Data()), nil })
	shout  = worker.Define("shout", func(*lifecycle.Scope, int) (int, error) { return os.Stderr.Write(make([]byte, 1<<20)) })
	linger = worker.Define("linger", func(*lifecycle.Scope, *shm.Array[byte]) (int, error) {
		for !worker.Cancelled() {
			time.Sleep(time.Millisecond)
		}
		return 0, nil
	})
	meet = worker.DefineTeam("meet", func(_ *lifecycle.Scope, m *worker.Member, entered *shm.Array[atomic.Bool]) (int, error) {
		entered.Data()[0].Store(true)
		return 0, m.Barrier()
	})
	jam = worker.Define("jam", func(call *lifecycle.Scope, inWorkerScope bool) (int, error) {
		if inWorkerScope {
			call = worker.Scope()
		}
		return 0, second(call.Defer("jam", func() error { time.Sleep(time.Hour); return nil }))
	})
)

// workerOptions leave the scene's exit as the only way out.
func (s *scene) workerOptions(opts ...worker.Option) []worker.Option {
	grace := time.Hour
	if s.exit == byClose {
		grace = 0
	}
	return append([]worker.Option{worker.Output(nil), worker.Grace(grace), worker.Timeout(s.timeout)}, opts...)
}

func (s *scene) worker(opts ...worker.Option) *worker.Worker {
	testenv.Native(s)
	return testenv.Must(worker.Start(s.scope, s.workerOptions(opts...)...))
}

// outerWorker returns a worker that outlasts the owner.
func (s *scene) outerWorker(opts ...worker.Option) *worker.Worker {
	testenv.Native(s)
	return testenv.Must(worker.Start(s.outer, s.workerOptions(opts...)...))
}

func (s *scene) stoppedWorker(opts ...worker.Option) *worker.Worker {
	w := s.worker(opts...)
	s.stopProcess(w.Process().Pid())
	return w
}

// stalledMeeting returns a call on a team of two, of which the second is stopped. The
// scene waits for the first to have begun it.
func (s *scene) stalledMeeting() func(context.Context) error {
	testenv.Native(s)
	entered := testenv.Must(shm.NewArray[atomic.Bool](s.outer, nil))
	s.reached = entered.Data()[0].Load
	team := testenv.Must(worker.StartTeam(s.scope, 2, s.workerOptions()...))
	s.stopProcess(team.Worker(1).Process().Pid())
	return func(ctx context.Context) error { return second(meet.Call(ctx, team, entered)) }
}

// slowStarts returns an option for workers, and a function after which new ones hang
// before Main. The scene then waits for one to have begun.
func (s *scene) slowStarts() (opt worker.Option, begin func()) {
	testenv.Native(s)
	flag := filepath.Join(s.TempDir(), "slow")
	return worker.Env(slowStartVar + "=" + flag), func() {
		testenv.Check(os.WriteFile(flag, nil, 0o600))
		s.reached = func() bool { return s.scope.Usage().Processes > 0 }
	}
}

func TestWorkerIsStartedAgainIfASignalToTheJobEndsItsNewSupervisor(t *testing.T) {
	s := &scene{T: t}
	s.slowSupervisor()
	lifecycle.AssertNoLeaks(t)
	scope := lifecycle.NewTestScope(t)
	started := testenv.Go(func() error { return second(worker.Start(scope)) })
	var children []procfs.Process
	testenv.Until(t, "the supervisor runs", func() bool {
		children = testenv.Must(procfs.Children(os.Getpid()))
		return len(children) == 1 && strings.HasPrefix(children[0].Command(), "tenure-supervisor")
	})
	testenv.Check(errors.Join(os.Unsetenv(slowstart.Var), syscall.Kill(children[0].PID, syscall.SIGTERM)))
	assert.NoError(t, testenv.Recv(t, started))
}

// A worker outlives SIGTERM once it has reached Main, which on a busy machine may be before its start returns.
func TestWorkerWhoseStartACloseOvertakesGetsNoGrace(t *testing.T) {
	testenv.Native(t)
	if !testenv.Aside(t) {
		return
	}
	lifecycle.AssertNoLeaks(t)
	for round := range 40 {
		scope := lifecycle.NewScope("owner")
		started := testenv.Go(func() error { return second(worker.Start(scope, worker.Grace(time.Hour))) })
		testenv.Until(t, "the start has begun", func() bool { return scope.Usage().Processes > 0 })
		time.Sleep(time.Duration(round*round) * 4 * time.Microsecond) // The moment is the test's input.
		assert.NoError(t, testenv.Recv(t, testenv.Go(scope.Close)))
		if err := testenv.Recv(t, started); err != nil {
			assert.ErrorIs(t, err, lifecycle.ErrClosed)
		}
	}
}

func TestWorker(t *testing.T) {
	const all = byContext | byOwner | byTimeout
	runRows(t, []row{
		{"Start", "slow to start", byOwner, func(s *scene) func() error {
			slow, begin := s.slowStarts()
			begin()
			return func() error { return second(worker.Start(s.scope, slow, worker.Grace(time.Hour))) }
		}},
		{"Start", "the thread is busy", byOwner, func(s *scene) func() error {
			testenv.Native(s)
			owner := behindBusyThread(s)
			return func() error { return second(worker.Start(owner)) }
		}},
		{"StartTeam", "slow to start", byOwner, func(s *scene) func() error {
			testenv.Tracing(s, tracing.On) // The error names the closer only while tracing.
			slow, begin := s.slowStarts()
			begin()
			return func() error {
				_, err := worker.StartTeam(s.scope, 2, slow, worker.Grace(time.Hour))
				assert.ErrorContains(s, err, "start outer/owner/team: already closed, by ")
				return err
			}
		}},
		{"Restart", "slow to start", byOwner, func(s *scene) func() error {
			slow, begin := s.slowStarts()
			w := s.worker(slow)
			begin()
			old, launched := w.Process(), s.reached
			s.reached = func() bool { return errors.Is(old.Signal(syscall.Signal(0)), lifecycle.ErrClosed) && launched() }
			return w.Restart
		}},
		{"Restart", "stopped", byShutdown, func(s *scene) func() error { return s.stoppedWorker().Restart }},
		{"Call", "stopped", all, func(s *scene) func() error {
			w := s.stoppedWorker()
			return func() error { return second(idle.Call(s.ctx, w, nil)) }
		}},
		{"Call", "stopped before an array is lent", all, func(s *scene) func() error {
			a, w := testenv.Must(shm.NewArray[byte](s.scope, nil)), s.stoppedWorker()
			return func() error { return second(touch.Call(s.ctx, w, a)) }
		}},
		{"Call", "holds an array of the owner's until it is cancelled", byShutdown, func(s *scene) func() error {
			a, w := testenv.Must(shm.NewArray[byte](s.scope, nil)), s.outerWorker()
			return func() error { return second(linger.Call(s.ctx, w, a)) }
		}},
		{"Call", "holds an array of the owner's, and is stopped", byShutdown, func(s *scene) func() error {
			a, w := testenv.Must(shm.NewArray[byte](s.scope, nil)), s.outerWorker(worker.Grace(0))
			s.stopProcess(w.Process().Pid())
			return func() error { return second(touch.Call(s.ctx, w, a)) }
		}},
		{"Go", "holds an array of the owner's before a full queue", byShutdown, func(s *scene) func() error {
			a, w := testenv.Must(shm.NewArray[byte](s.scope, nil)), s.outerWorker(worker.Queue(1))
			testenv.Must(linger.Go(s.ctx, w, nil))
			return func() error { return second(touch.Go(s.ctx, w, a)) }
		}},
		{"Call", "stuck in a release", all, func(s *scene) func() error {
			w := s.worker()
			return func() error { return second(jam.Call(s.ctx, w, false)) }
		}},
		{"Call", "output not read", all, func(s *scene) func() error {
			w := s.worker(worker.Output(s.unreadWriter()))
			return func() error { return second(shout.Call(s.ctx, w, 0)) }
		}},
		{"Go", "stopped with a full queue", all, func(s *scene) func() error {
			w := s.stoppedWorker(worker.Queue(1))
			testenv.Must(idle.Go(s.ctx, w, nil))
			return func() error { return second(idle.Go(s.ctx, w, nil)) }
		}},
		{"Send", "not reading a large argument", all, func(s *scene) func() error {
			w := s.stoppedWorker()
			testenv.Check(idle.Send(s.ctx, w, make([]byte, 1<<20)))
			return func() error { return idle.Send(s.ctx, w, nil) }
		}},
		{"Future.Wait", "stopped", all, func(s *scene) func() error {
			future := testenv.Must(idle.Go(s.ctx, s.stoppedWorker(), nil))
			return func() error { return second(future.Wait(s.ctx)) }
		}},
		{"Flush", "stopped", all, func(s *scene) func() error {
			w := s.stoppedWorker()
			testenv.Check(idle.Send(s.ctx, w, nil))
			return func() error { return w.Flush(s.ctx) }
		}},
		{"Map", "stopped", all, func(s *scene) func() error {
			testenv.Native(s)
			team := testenv.Must(worker.StartTeam(s.scope, 1, s.workerOptions()...))
			s.stopProcess(team.Worker(0).Process().Pid())
			return func() error { return second(idle.Map(s.ctx, team, make([][]byte, 2))) }
		}},
		{"TeamFunc.Call", "a peer is stopped", all, func(s *scene) func() error {
			call := s.stalledMeeting()
			return func() error { return call(s.ctx) }
		}},
		{"TeamFunc.Call", "behind another", byContext | byShutdown, func(s *scene) func() error {
			call := s.stalledMeeting()
			testenv.Go(func() error { return call(context.Background()) })
			testenv.Until(s, "the first has its turn", s.reached)
			return func() error { return call(s.ctx) }
		}},
		{"Close", "stuck in a release", byShutdown, func(s *scene) func() error {
			w := s.worker()
			testenv.Must(jam.Call(s.ctx, w, true))
			s.want = nil
			return w.Close
		}},
		{"Close", "stopped", byTimeout, func(s *scene) func() error { return s.stoppedWorker().Close }},
		{"Array.Close", "lent to a stopped worker", byShutdown | byTimeout, func(s *scene) func() error {
			if s.timeout > 0 {
				s.timeout = 2 * time.Second // The first call must not meet it.
			}
			a, w := testenv.Must(shm.NewArray[byte](s.outer, nil)), s.worker()
			testenv.Must(touch.Call(s.ctx, w, a))
			s.stopProcess(w.Process().Pid())
			s.want = nil
			return a.Close
		}},
	})
}
