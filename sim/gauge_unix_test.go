//go:build linux || darwin

package sim_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/sim"
)

func TestLeakingWorkerIsReplacedAndNoEpisodeIsCutShort(t *testing.T) {
	want := trajectory(t, started(t, 4, settings{}), 36)
	for leak, limit := range measurableLeaks {
		b := started(t, 4, settings{Leak: leak}, workers(1), sim.RestartAbove(limit))
		assert.Equal(t, want, trajectory(t, b, 36), leak)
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
		starve(h.Starve)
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

func TestSteadyLeakIsCaughtNearItsLimit(t *testing.T) {
	const limit = 300
	b := startHoarders(t, 1, habit{EachEpisode: 2}, lifecycle.Usage{FDs: limit})
	pid := int(b.Observations()[0])
	base, most := testenv.Must(countDescriptors(pid)), 0
	for b.Restarts() == 0 {
		most = testenv.Must(countDescriptors(pid))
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
