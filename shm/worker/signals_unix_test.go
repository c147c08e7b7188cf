//go:build linux || darwin

package worker_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker"
)

var jobSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT}

var (
	// heard has room for more signals than any test sends.
	heard  = make(chan os.Signal, 8)
	handle = worker.Define("handle", func(_ *lifecycle.Scope, sig syscall.Signal) (none, error) {
		signal.Notify(heard, sig)
		return none{}, nil
	})
	hear = worker.Define("hear", func(*lifecycle.Scope, none) (more int, _ error) {
		<-heard
		return len(heard), nil
	})
	sayAtClose = worker.Define("say at close", func(_ *lifecycle.Scope, words string) (none, error) {
		return none{}, second(worker.Scope().Defer("words", func() error { return second(fmt.Println(words)) }))
	})
	childSignalsItself = worker.Define("child", func(_ *lifecycle.Scope, sig syscall.Signal) (syscall.Signal, error) {
		cmd := exec.Command("sh", "-c", fmt.Sprintf("kill -%d $$", sig))
		_ = cmd.Run() // Its status says the same.
		return cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), nil
	})
)

// helperOf returns the pid of a worker's supervisor, or of the watcher that leads its group.
func helperOf(w *worker.Worker) int {
	p := testenv.Must(procfs.Stat(w.Process().Pid()))
	if w.Process().Guarantee() == proc.WholeTree {
		return p.Parent
	}
	return p.Group
}

// playOwner prints the pids of a worker and its helper. Told to, it handles a signal
// with a last call.
func playOwner(args []string) {
	worker.Main()
	ctx, signals := context.Background(), make(chan os.Signal, 1)
	if args[0] == "handles it" {
		signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	}
	testenv.Check(lifecycle.Run("job", func(s *lifecycle.Scope) error {
		w := testenv.Must(worker.Start(s))
		testenv.Must(sayAtClose.Call(ctx, w, "released"))
		fmt.Println(w.Process().Pid(), helperOf(w))
		<-signals
		return second(fmt.Println("checkpoint", testenv.Must(add.Call(ctx, w, 1))))
	}))
}

// signalJob sends sig to each process of a new job, the owner last, and returns what that
// prints afterwards and how it ends.
func signalJob(t *testing.T, owner string, sig syscall.Signal) (lines []string, exit error) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	cmd := testenv.Command("owner", owner)
	cmd.Stderr = os.Stderr
	out := bufio.NewScanner(testenv.Must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	var pid, supervisor int
	require.True(t, out.Scan())
	testenv.Must(fmt.Sscan(out.Text(), &pid, &supervisor))
	for _, target := range []int{supervisor, pid, cmd.Process.Pid} {
		assert.NoError(t, syscall.Kill(target, sig))
	}
	// The worker shares the pipe, so this ends only once that has.
	return lines, testenv.Recv(t, testenv.Go(func() error {
		for out.Scan() {
			lines = append(lines, out.Text())
		}
		return cmd.Wait()
	}))
}

func TestWorkerOutlivesASignalToItsJobForALastCheckpoint(t *testing.T) {
	for _, sig := range jobSignals {
		lines, exit := signalJob(t, "handles it", sig)
		assert.NoError(t, exit)
		assert.Equal(t, []string{"checkpoint 1", "released"}, lines)
	}
}

func TestWorkerEndsWithAnOwnerThatDiesOfTheSignal(t *testing.T) {
	_, exit := signalJob(t, "does not", syscall.SIGTERM)
	assert.ErrorContains(t, exit, "terminated")
}

func checkSignalsOfOwnerAndChildren(t *testing.T) {
	_, w := started(t)
	for _, sig := range jobSignals {
		require.NoError(t, syscall.Kill(w.Process().Pid(), sig))
		assert.Equal(t, sig, testenv.Must(childSignalsItself.Call(t.Context(), w, sig)))
		require.NoError(t, w.Process().Signal(sig))
		testenv.Recv(t, w.Process().Done())
		assert.Equal(t, sig, workerError(t, second(add.Call(t.Context(), w, 1))).Signal)
		require.NoError(t, w.Restart())
	}
}

func TestSignalStillEndsAWorkersChildAndFromItsOwnerTheWorker(t *testing.T) {
	checkSignalsOfOwnerAndChildren(t)
	t.Run("in a shell's background job", func(t *testing.T) {
		if testenv.Alone(t, nil) {
			signal.Ignore(syscall.SIGINT)
			checkSignalsOfOwnerAndChildren(t)
		}
	})
}

func TestWorkersOwnHandlerHearsEachSignalOnce(t *testing.T) {
	_, w := started(t)
	testenv.Must(handle.Call(t.Context(), w, syscall.SIGTERM))
	for range 3 {
		require.NoError(t, w.Process().Signal(syscall.SIGTERM))
		assert.Zero(t, testenv.Must(hear.Call(t.Context(), w, none{})))
		require.NoError(t, syscall.Kill(w.Process().Pid(), syscall.SIGTERM))
		assert.Zero(t, testenv.Must(hear.Call(t.Context(), w, none{})))
	}
}

func TestWorkerThatASignalEndsBeforeMainIsStartedAgain(t *testing.T) {
	once := filepath.Join(t.TempDir(), "once")
	require.NoError(t, os.WriteFile(once, nil, 0o600))
	_, w := started(t, worker.Env("SIGNAL_EARLY="+once))
	assert.NoFileExists(t, once)
	assert.Equal(t, 1, testenv.Must(add.Call(t.Context(), w, 1)))
}
