//go:build darwin || (linux && tenure_posix)

package worker_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

var pinned worker.Option

// assertMapped cannot see the mappings of another process here. TestWorkerLosesAClosedArray looks from inside.
func assertMapped(*testing.T, *worker.Worker, string, bool) {}

var (
	remembered *byte
	remember   = worker.Define("remember", func(_ *lifecycle.Scope, a *shm.Array[byte]) (none, error) {
		remembered = &a.Data()[0]
		return none{}, nil
	})
	faults = worker.Define("faults", func(*lifecycle.Scope, none) (bool, error) { return testenv.Faults(remembered), nil })

	processorTime = worker.Define("processor time", func(*lifecycle.Scope, none) (time.Duration, error) {
		var usage syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
	})
)

func TestWorkerLosesAClosedArray(t *testing.T) {
	s, w := started(t, worker.Env("TENURE_TRACE=1"))
	a := testenv.Must(shm.NewArray[byte](s, shm.Shape{1}))
	testenv.Must(remember.Call(t.Context(), w, a))
	assert.False(t, testenv.Must(faults.Call(t.Context(), w, none{})))
	require.NoError(t, a.Close())
	assert.True(t, testenv.Must(faults.Call(t.Context(), w, none{})))
}

func TestIdleWorkerUsesNextToNoProcessorTime(t *testing.T) {
	const idle = 200 * time.Millisecond
	_, w := started(t)
	testenv.Until(t, "it has rested", func() bool {
		before := testenv.Must(processorTime.Call(t.Context(), w, none{}))
		time.Sleep(idle) // It is the test's input.
		return testenv.Must(processorTime.Call(t.Context(), w, none{}))-before < idle/50
	})
}

func TestPinIsRefused(t *testing.T) {
	s, _ := started(t)
	_, err := worker.Start(s, worker.Pin())
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "leave out Pin")
}

func TestProgramThatHasBeenReplacedStartsNoWorker(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(program, testenv.Must(os.ReadFile(testenv.Must(os.Executable()))), 0o700))
	if !testenv.Alone(t, func(cmd *exec.Cmd) { cmd.Path, cmd.Args[0] = program, program }) {
		return
	}
	_, w := started(t)
	require.NoError(t, os.Rename(program, testenv.Must(os.Executable())))
	assert.ErrorContains(t, w.Restart(), "has been replaced")
}
