//go:build linux || darwin

package sim_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

const hasWorkers = true

var leaked [][]byte

func leak(what string) (err error) {
	switch what {
	case "descriptors":
		_, err = syscall.Open(os.DevNull, 0, 0)
	case "mappings":
		for range 20 {
			_, err = syscall.Mmap(-1, 0, 1, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_ANON)
		}
	case "memory":
		leaked = append(leaked, slices.Repeat([]byte{1}, 4<<20))
	case "shared memory":
		var mem []byte
		mem, err = syscall.Mmap(-1, 0, 4<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
		clear(mem)
	}
	return err
}

func abort() { _ = syscall.Kill(os.Getpid(), syscall.SIGABRT) }

func TestEnvironmentsInOneWorkerShareAModel(t *testing.T) {
	b := started(t, 6, settings{}, workers(2))
	pids := map[int]int{}
	for _, o := range b.Observations() {
		assert.EqualValues(t, 1, o.ModelLoad)
		pids[o.Pid]++
	}
	assert.Equal(t, map[int]int{b.Observation(0)[0].Pid: 3, b.Observation(5)[0].Pid: 3}, pids)
}

func TestCloseOrContextEndsAStuckStep(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	for _, want := range []error{lifecycle.ErrClosed, context.Canceled} {
		b := started(t, 1, settings{}, workers(1))
		b.Action(0)[0] = hang
		ctx, cancel := context.WithCancel(t.Context())
		stepped := testenv.Go(func() error { return b.Step(ctx) })
		if errors.Is(want, context.Canceled) {
			cancel()
		} else {
			require.NoError(t, b.Close())
		}
		assert.ErrorIs(t, testenv.Recv(t, stepped), want)
		cancel()
	}
}

func TestWorkersKilledAtSeededMomentsLeaveNoStaleObservation(t *testing.T) {
	b, random := started(t, 6, settings{}, workers(3)), rand.New(rand.NewPCG(3, 4))
	last := slices.Clone(b.Observations())
	kills := testenv.Rounds(30)
	for range kills {
		victim := testenv.Must(os.FindProcess(last[random.IntN(6)].Pid))
		time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, func() { _ = victim.Kill() }) // the moment is the test's input
		for err := error(nil); err == nil; {
			err = b.Step(t.Context())
			for i, was := range last {
				if b.Err(i) != nil {
					require.Equal(t, victim.Pid, was.Pid)
					require.Nil(t, b.Observation(i))
					require.NoError(t, b.ResetOne(t.Context(), i, random.Uint64()))
				} else if now := b.Observation(i)[0]; was.Steps == length(was.Seed) {
					require.True(t, now.Steps == 0 && now.Seed != was.Seed)
				} else {
					require.True(t, now.Steps == was.Steps+1 && now.Seed == was.Seed)
				}
				last[i] = b.Observation(i)[0]
			}
		}
		require.NoError(t, victim.Release())
	}
	assert.Equal(t, kills, b.Restarts())
}

func TestHungWorkerDoesNotUseUpItsNeighboursTime(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	b := started(t, 4, settings{}, workers(2))
	require.NoError(t, b.Step(t.Context()))
	copy(b.Actions(), []int32{hang, 0, fail, 0})
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	assert.ErrorIs(t, b.Step(ctx), context.DeadlineExceeded)
	assert.ErrorIs(t, b.Err(2), io.EOF)
	assert.Equal(t, 2, b.Observation(3)[0].Steps)
}

func TestStartFromTheScopesOwnThread(t *testing.T) {
	s := checked(t).Child("s", lifecycle.OnThread())
	assert.NoError(t, testenv.Recv(t, testenv.Go(func() error {
		return s.DoOnThread(func() error {
			return errors.Join(second(walker.Start(t.Context(), s, 2, settings{}, workers(2))), second(worker.StartTeam(s, 2)))
		})
	})))
}

// startGated returns a batch whose steps wait to be let through, and the function that does that.
func startGated(t *testing.T, n int, opts ...sim.Option) (b batch, open func(i int)) {
	s := checked(t)
	gates := testenv.Must(shm.NewArray[atomic.Int32](s, shm.Shape{n}))
	b = testenv.Must(walker.Start(t.Context(), s, n, settings{Gates: gates}, opts...))
	require.NoError(t, b.Reset(t.Context(), 10))
	for i := range n {
		b.Actions()[i] = gated
	}
	return b, func(i int) { gates.Data()[i].Store(1) }
}

func TestReceiveGivesThoseThatFinishFirstInThatOrder(t *testing.T) {
	b, open := startGated(t, 3, workers(3))
	require.NoError(t, b.Send(t.Context(), 0, 1, 2))
	for _, i := range []int{2, 0} {
		open(i)
		testenv.Until(t, "it has finished", func() bool { return sim.Finished(b, i) })
	}
	assert.Equal(t, []int{2}, testenv.Must(b.Receive(t.Context(), 1)))
	assert.Equal(t, []any{1, []frame(nil), sim.Outcome{}, progress{}}, []any{b.Observation(2)[0].Steps, b.Observation(0), b.Outcome(0), walkInfo.Of(b, 0)})

	// Neither the one that is ready nor the one under way is lost to a context.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	got, err := b.Receive(ctx, 2)
	assert.Empty(t, got)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	open(1)
	assert.Equal(t, []int{0, 1}, testenv.Must(b.Receive(t.Context(), 9)))
	assert.Zero(t, b.Restarts())
}

func TestEachStepThatWasSentHasTheTimeoutToItself(t *testing.T) {
	const timeout = 1200 * time.Millisecond
	b, open := startGated(t, 3, workers(1), sim.StepTimeout(timeout))
	require.NoError(t, b.Send(t.Context(), 0, 1, 2))
	for i := range 3 {
		time.AfterFunc(timeout*2/5, func() { open(i) }) // How long a step takes is the test's input.
		assert.Equal(t, []int{i}, testenv.Must(b.Receive(t.Context(), 1)))
	}
}

func TestShortContextsOfReceiveKillNoWorker(t *testing.T) {
	b := started(t, 2, settings{Leak: "descriptors"}, workers(1), sim.AutoReset(sim.SameStep), sim.RestartAbove(lifecycle.Usage{FDs: 2}))
	require.NoError(t, b.Send(t.Context(), 0, 1))
	for b.Restarts() < 2 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		got, err := b.Receive(ctx, 1)
		cancel()
		if len(got) > 0 || !errors.Is(err, context.DeadlineExceeded) {
			require.NoError(t, errors.Join(err, b.Send(t.Context(), got...)))
		}
	}
}

func TestSettingsOutlastTheirWorker(t *testing.T) {
	var logs [][]string
	for _, leak := range []string{"", "descriptors"} {
		b := started(t, 3, settings{Leak: leak}, workers(1), sim.RestartAbove(lifecycle.Usage{FDs: 10}))
		require.NoError(t, errors.Join(level.Set(t.Context(), b, 1, 2), level.Set(t.Context(), b, 1, 3), level.Set(t.Context(), b, 2, 4)))
		logs = append(logs, trajectory(t, b, 40))
		assert.Equal(t, leak != "", b.Restarts() > 0)
	}
	assert.Equal(t, logs[0], logs[1])
}

func TestSettingThatCannotBeRepeatedFailsItsEnvironmentUntilItIsChanged(t *testing.T) {
	for _, bad := range []int{fail, panics, crash} {
		b, ctx := started(t, 1, settings{}, workers(1)), t.Context()
		b.Actions()[0] = fail
		require.ErrorIs(t, b.Step(ctx), io.EOF)
		require.NoError(t, level.Set(ctx, b, 0, bad))
		assert.Regexp(t, map[int]string{fail: "repeating a Set: .*EOF", panics: "boom", crash: "assertion failed"}[bad], b.Reset(ctx, 0))
		require.NoError(t, errors.Join(level.Set(ctx, b, 0, 9), b.Reset(ctx, 0)))
		assert.Equal(t, 9, b.Observation(0)[0].Level)
	}
}

func TestWhatCannotReachAWorkerIsAnError(t *testing.T) {
	s, ctx := checked(t), t.Context()
	assert.ErrorContains(t, second(absent.Start(ctx, s, 1, nil, workers(1))), "cannot travel")
	defineLate()
	assert.ErrorContains(t, second(lateInfo.Start(ctx, s, 1, 0, workers(1))), "call DefineInfo in a package-level declaration")
	lifecycle.AssertEmpty(t, s)
}
