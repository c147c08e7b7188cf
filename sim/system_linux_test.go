//go:build !tenure_posix

package sim_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

var measurableLeaks = map[string]lifecycle.Usage{
	"descriptors": {FDs: 16}, "mappings": {Mappings: 400}, "memory": {Bytes: 64 << 20}, "shared memory": {Bytes: 64 << 20},
}

var countDescriptors = procfs.CountDescriptors

func starve(pid int) {
	var limit unix.Rlimit
	testenv.Check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
	testenv.Check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}, nil))
}

var processors = sim.DefineMethod(walker, "processors", func(*walk, struct{}) ([]int, error) { return sys.AllowedCPUs() })

func TestPinTakesAWorkersIndexInItsBatch(t *testing.T) {
	b, allowed := started(t, 3, settings{}, sim.Workers(3, worker.Pin())), testenv.Must(sys.AllowedCPUs())
	for i := range b.Len() {
		assert.Equal(t, []int{allowed[i%len(allowed)]}, testenv.Must(processors.Call(t.Context(), b, i, struct{}{})))
	}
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

func TestTouchingSharedArraysIsNoGain(t *testing.T) {
	table := testenv.Must(shm.NewArray[byte](checked(t), shm.Shape{48 << 20}))
	b := startHoarders(t, 2, habit{Table: table}, lifecycle.Usage{Bytes: 24 << 20})
	for range 12 {
		require.NoError(t, b.Reset(t.Context(), 0))
	}
	assert.Zero(t, b.Restarts())
}
