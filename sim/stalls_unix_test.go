//go:build linux || darwin

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

func stopWorker(t *testing.T, pid int) {
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	testenv.AwaitStop(t, pid)
}

// census lists the processes in which an environment has been made.
type census = *shm.Array[atomic.Int32]

// After the count and the fault, each element of a census is a pid.
const censusSize, censusCount, censusFault = 16, 0, 1

// The faults that a census can ask for.
const exitInOpen, failInClose = 1, 2

var counted = sim.Define("counted", func(s *lifecycle.Scope, c census) (sim.Env[int32, frame], error) {
	data := c.Data()
	data[2+(data[censusCount].Add(1)-1)%(censusSize-2)].Store(int32(os.Getpid()))
	switch data[censusFault].Load() {
	case exitInOpen:
		os.Exit(3)
	case failInClose:
		testenv.Must(s.Defer("engine", func() error { return io.EOF }))
	}
	w := &walk{frame: frame{Pid: os.Getpid()}}
	if data[censusFault].Load() == failInClose {
		w.Leak = "descriptors"
	}
	return w, nil
})

func startCounted(t *testing.T, n int, fault int32, opts ...sim.Option) (batch, []atomic.Int32) {
	s := checked(t)
	c := testenv.Must(shm.NewArray[atomic.Int32](s, shm.Shape{censusSize}))
	c.Data()[censusFault].Store(fault)
	return testenv.Must(counted.Start(t.Context(), s, n, c, opts...)), c.Data()
}

func TestStoppedWorkersCostTheirNeighboursNothing(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	// The first round is the one that lends the arrays.
	b, census := startCounted(t, 4, 0, workers(4), sim.StepTimeout(time.Second))
	stopped := []int{int(census[2].Load()), int(census[3].Load())}
	for _, pid := range stopped {
		stopWorker(t, pid)
	}
	assert.ErrorIs(t, b.Reset(t.Context(), 0), os.ErrDeadlineExceeded)
	var killed []int
	for i := range b.Len() {
		if e := new(worker.Error); errors.As(b.Err(i), &e) {
			killed = append(killed, e.Pid)
		}
	}
	assert.ElementsMatch(t, stopped, killed)
}

func TestResetThatAStoppedWorkerUsesUpSparesTheOthers(t *testing.T) {
	b := started(t, 4, settings{}, workers(2))
	pids := []int{b.Observation(0)[0].Pid, b.Observation(2)[0].Pid}
	copy(b.Actions(), []int32{fail, 0, fail, 0})
	require.Error(t, b.Step(t.Context()))
	stopWorker(t, pids[0])
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, b.Reset(ctx, 0), context.DeadlineExceeded)
	require.NoError(t, b.Err(3))
	require.NoError(t, b.ResetOne(t.Context(), 2, 0))
	assert.Equal(t, pids[1], b.Observation(2)[0].Pid)
}

func TestResetStartsOneWorkerForALaneAtMost(t *testing.T) {
	const n = 20
	crashed := func(t *testing.T) (batch, []atomic.Int32) {
		b, census := startCounted(t, n, 0, workers(1))
		require.NoError(t, b.Reset(t.Context(), 0))
		require.NoError(t, syscall.Kill(b.Observation(0)[0].Pid, syscall.SIGKILL))
		testenv.Until(t, "a step fails", func() bool { return b.Step(t.Context()) != nil })
		return b, census
	}
	for name, spoil := range map[string]func(census []atomic.Int32, cancel func()) error{
		"the context ends":    func(_ []atomic.Int32, cancel func()) error { cancel(); return nil },
		"it cannot start":     func([]atomic.Int32, func()) error { return syscall.EAGAIN },
		"a constructor exits": func(census []atomic.Int32, _ func()) error { census[censusFault].Store(exitInOpen); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			b, census := crashed(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var forks atomic.Int32
			restore := sys.Inject(func(op string) error {
				if op != "fork" {
					return nil
				}
				forks.Add(1)
				return spoil(census, cancel)
			})
			assert.Error(t, b.Reset(ctx, 0))
			restore()
			assert.EqualValues(t, 1, forks.Load())
			assert.Error(t, b.Err(n-1))

			census[censusFault].Store(0)
			assert.NoError(t, b.Reset(t.Context(), 0))
		})
	}
}

func TestErrorsOfReplacedEnvironmentsAreKeptOrCounted(t *testing.T) {
	b, census := startCounted(t, 12, failInClose, workers(1), sim.RestartAbove(lifecycle.Usage{FDs: 1}))
	census[censusFault].Store(0)
	for range 3 {
		require.NoError(t, b.Reset(t.Context(), 0))
	}
	err := b.Close()
	assert.Equal(t, 8, strings.Count(fmt.Sprint(err), "EOF"))
	assert.ErrorContains(t, err, "and 4 more")
}

// A lingerer's step or method lasts until its gate has been opened. Its release then shuts the gate.
type lingerer struct{ gate *atomic.Int32 }

const gateReached, gateOpen, gateShut = 1, 2, 3

func (lingerer) Sizes() (int, int)         { return 1, 1 }
func (lingerer) Reset(uint64, []int) error { return nil }

func (l lingerer) Step(_, _ []int) (sim.Outcome, error) {
	for l.gate.Store(gateReached); l.gate.Load() != gateOpen; {
		time.Sleep(time.Millisecond)
	}
	return sim.Outcome{}, nil
}

var (
	lingerers = sim.Define("lingerer", func(s *lifecycle.Scope, c census) (sim.Env[int, int], error) {
		l := lingerer{&c.Data()[0]}
		return l, second(s.Defer("engine", func() error { l.gate.Store(gateShut); return nil }))
	})
	linger = sim.DefineMethod(lingerers, "linger", func(l lingerer, _ int) (sim.Outcome, error) { return l.Step(nil, nil) })
)

func TestCloseLetsAHealthyCallFinishAndReleasesItsEnvironment(t *testing.T) {
	s, ctx := checked(t), t.Context()
	for _, call := range []func(*sim.Batch[int, int]) error{
		func(b *sim.Batch[int, int]) error { return b.Step(ctx) },
		func(b *sim.Batch[int, int]) error { return second(linger.Call(ctx, b, 0, 0)) },
	} {
		c := testenv.Must(shm.NewArray[atomic.Int32](s, nil))
		gate, b := &c.Data()[0], testenv.Must(lingerers.Start(ctx, s, 1, c, workers(1)))
		require.NoError(t, b.Reset(ctx, 0))
		called := testenv.Go(func() error { return call(b) })
		testenv.Until(t, "the call has begun", func() bool { return gate.Load() == gateReached })
		closed := testenv.Go(b.Close)
		testenv.Until(t, "the call has seen the Close", func() bool { return sim.SawClose(b) })
		gate.Store(gateOpen)
		assert.NoError(t, errors.Join(testenv.Recv(t, called), testenv.Recv(t, closed)))
		assert.EqualValues(t, gateShut, gate.Load())
	}
}

func TestIdleBatchNeedsNoGrace(t *testing.T) {
	assert.NoError(t, started(t, 4, settings{}, sim.Workers(4, worker.Grace(0))).Close())
}
