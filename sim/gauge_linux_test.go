package sim_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/sim"
)

func TestLeakingWorkerIsReplacedAndNoEpisodeIsCutShort(t *testing.T) {
	want := trajectory(t, started(t, 4, settings{}), 60)
	for leak, limit := range map[string]lifecycle.Usage{
		"descriptors": {FDs: 16}, "mappings": {Mappings: 400}, "memory": {Bytes: 64 << 20}, "shared memory": {Bytes: 64 << 20},
	} {
		b := started(t, 4, settings{Leak: leak}, workers(1), sim.RestartAbove(limit))
		assert.Equal(t, want, trajectory(t, b, 60), leak)
		assert.Positive(t, b.Restarts(), leak)

		b = started(t, 4, settings{}, workers(1), sim.RestartAbove(limit))
		trajectory(t, b, 10)
		assert.Zero(t, b.Restarts(), leak)
	}
}

// A habit says when an environment opens descriptors that it never closes.
type habit struct {
	Open, FirstReset, FirstEpisode, EachEpisode int
	Table                                       *shm.Array[byte] // is touched a little more in each episode
	Starve                                      int              // is a process that may open no more files once this one is made
}

// A hoarder observes its pid, and writes over the rest of its observation.
type hoarder struct {
	habit
	episodes, left int
}

func hoard(n int) (err error) {
	for range n {
		err = errors.Join(err, second(syscall.Open(os.DevNull, 0, 0)))
	}
	return err
}

var hoarders = sim.Define("hoarder", func(_ *lifecycle.Scope, h habit) (sim.Env[int32, int32], error) {
	if h.Starve != 0 {
		var limit unix.Rlimit
		testenv.Check(unix.Prlimit(h.Starve, unix.RLIMIT_NOFILE, nil, &limit))
		testenv.Check(unix.Prlimit(h.Starve, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}, nil))
	}
	return &hoarder{habit: h}, hoard(h.Open)
})

func (h *hoarder) Sizes() (int, int) { return 1, 1 + len(h.Table.Data())/16 }

func (h *hoarder) Reset(seed uint64, obs []int32) error {
	h.episodes, h.left = h.episodes+1, 2+int(seed%9)
	obs[0] = int32(os.Getpid())
	const tenths = 10
	clear(obs[1:max(len(obs)*min(h.episodes, tenths)/tenths, 1)])
	clear(h.Table.Data()[:len(h.Table.Data())*min(h.episodes, tenths)/tenths])
	if h.episodes == 1 {
		return hoard(h.FirstReset + h.EachEpisode)
	}
	return hoard(h.EachEpisode)
}

func (h *hoarder) Step(action, _ []int32) (outcome sim.Outcome, err error) {
	switch h.left--; {
	case action[0] > 0:
		err = hoard(int(action[0]))
	case h.episodes == 1 && h.left == 0:
		err = hoard(h.FirstEpisode)
	}
	return sim.Outcome{Terminated: h.left == 0}, err
}

func startHoarders(t *testing.T, n int, h habit, limit lifecycle.Usage) *sim.Batch[int32, int32] {
	b := testenv.Must(hoarders.Start(t.Context(), checked(t), n, h, workers(1), sim.RestartAbove(limit)))
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	require.NoError(t, b.Reset(t.Context(), 0))
	return b
}

func stepOn(t *testing.T, b *sim.Batch[int32, int32], steps int) {
	for range steps {
		require.NoError(t, b.Step(t.Context()))
	}
}

func TestWhatEveryWorkerWouldGainReplacesNone(t *testing.T) {
	for name, h := range map[string]habit{"when made": {Open: 30}, "in the first reset": {FirstReset: 30}, "in the first episode": {FirstEpisode: 30}} {
		t.Run(name, func(t *testing.T) {
			b := startHoarders(t, 6, h, lifecycle.Usage{FDs: 20})
			stepOn(t, b, 200)
			assert.Zero(t, b.Restarts())

			// A real leak then costs one worker, whose environments arrive one by one.
			b.Actions()[0] = 21
			stepOn(t, b, 2)
			b.Actions()[0] = 0
			testenv.Until(t, "the worker is replaced", func() bool { stepOn(t, b, 1); return b.Restarts() > 0 })
			stepOn(t, b, 200)
			assert.Equal(t, 1, b.Restarts())
		})
	}
}

func TestTouchingSharedArraysIsNoGain(t *testing.T) {
	table := testenv.Must(shm.NewArray[byte](checked(t), shm.Shape{48 << 20}))
	b := startHoarders(t, 2, habit{Table: table}, lifecycle.Usage{Bytes: 24 << 20})
	for range 12 {
		require.NoError(t, b.Reset(t.Context(), 0))
	}
	assert.Zero(t, b.Restarts())
}

func TestSteadyLeakIsCaughtNearItsLimit(t *testing.T) {
	const limit = 300
	b := startHoarders(t, 1, habit{EachEpisode: 2}, lifecycle.Usage{FDs: limit})
	pid := int(b.Observations()[0])
	base, most := testenv.Must(procfs.CountDescriptors(pid)), 0
	for b.Restarts() == 0 {
		most = testenv.Must(procfs.CountDescriptors(pid))
		require.NoError(t, b.Reset(t.Context(), 0))
	}
	assert.InDelta(t, limit, most-base, 8)
}

func TestLeakAboveTheLimitInEveryEpisodeIsStillContained(t *testing.T) {
	b := startHoarders(t, 1, habit{EachEpisode: 50}, lifecycle.Usage{FDs: 10})
	for range 6 {
		require.NoError(t, b.Reset(t.Context(), 0))
	}
	assert.Equal(t, 3, b.Restarts())
}

func TestWorkerThatCannotBeMeasuredIsAnError(t *testing.T) {
	s, limit := checked(t), lifecycle.Usage{FDs: 100}
	b := testenv.Must(hoarders.Start(t.Context(), s, 2, habit{}, workers(1), sim.RestartAbove(limit)))
	var files syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	restore := testenv.Limit(syscall.RLIMIT_NOFILE, files.Cur)
	errs := []error{second(hoarders.Start(t.Context(), s, 1, habit{Starve: os.Getpid()}, workers(1), sim.RestartAbove(limit))), b.Reset(t.Context(), 0)}
	restore()
	for _, err := range errs {
		assert.ErrorIs(t, err, syscall.EMFILE)
		assert.ErrorContains(t, err, "cannot measure worker 0 for RestartAbove")
	}
	require.NoError(t, b.Reset(t.Context(), 0))

	// One that has died is known by its death.
	pid := int(b.Observations()[0])
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	testenv.Until(t, "it is gone", func() bool { return syscall.Kill(pid, 0) != nil })
	assert.ErrorContains(t, b.Reset(t.Context(), 0), "signal 9")
}
