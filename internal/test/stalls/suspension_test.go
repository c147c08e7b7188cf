//go:build linux || darwin

package stalls

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

// Each call waits for a peer that is stopped. This process is then stopped too, for longer
// than any limit, and the peers go on only after it.
func TestSuspensionCountsTowardNoLimit(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	const limit = 1500 * time.Millisecond
	lifecycle.AssertNoLeaks(t)
	s, ctx := lifecycle.NewTestScope(t), t.Context()
	var stopped []int
	stop := func(pid int) {
		testenv.Check(syscall.Kill(pid, syscall.SIGSTOP))
		testenv.AwaitStop(t, pid)
		stopped = append(stopped, pid)
	}
	stoppedWorker := func(opt worker.Option) *worker.Worker {
		w := testenv.Must(worker.Start(s, opt))
		stop(w.Process().Pid())
		return w
	}
	timed, closing, cancelled := stoppedWorker(worker.Timeout(limit)), stoppedWorker(worker.Grace(limit)), stoppedWorker(worker.Grace(limit))
	borrowing, array := stoppedWorker(worker.Timeout(limit)), testenv.Must(shm.NewArray[byte](s, nil))
	batch := testenv.Must(stalling.Start(ctx, s, 1, "", sim.Workers(1), sim.StepTimeout(limit)))
	testenv.Check(batch.Reset(ctx, 0))
	stop(batch.Observations()[0])

	// These two end well once their input does, whatever else they are sent.
	resumed, resume, err := os.Pipe()
	require.NoError(t, err)
	defer resumed.Close()
	stubborn := func(ctx context.Context, opts ...proc.Option) *proc.Process {
		cmd := exec.CommandContext(ctx, "sh", "-c", "trap '' TERM; echo; cat")
		cmd.Stdin, cmd.Cancel, cmd.WaitDelay = resumed, nil, limit
		out := testenv.Must(cmd.StdoutPipe())
		p := testenv.Must(proc.Start(s, cmd, opts...))
		testenv.Must(out.Read(make([]byte, 1)))
		return p
	}
	delayedCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	graceful, delayed := stubborn(ctx, proc.Grace(limit)), stubborn(delayedCtx)
	notKilled := func(p *proc.Process) error {
		if exit := new(proc.ExitError); assert.ErrorAs(t, p.Wait(ctx), &exit) && exit.Signal != 0 {
			return exit
		}
		return nil
	}

	bounded, release := wait.WithTimeout(ctx, limit)
	defer release()
	calls := map[string]func() error{
		"Timeout":          func() error { return second(idle.Call(ctx, timed, nil)) },
		"mapping an array": func() error { return second(touch.Call(ctx, borrowing, array)) },
		"a worker's Grace": closing.Close,
		"a cancelled call's Grace": func() error {
			testenv.Must(idle.Go(ctx, cancelled, nil)).Cancel()
			return second(idle.Call(ctx, cancelled, nil))
		},
		"StepTimeout":       func() error { return batch.Step(ctx) },
		"a process's Grace": func() error { _ = graceful.Close(); return graceful.Wait(ctx) },
		"WaitDelay":         func() error { cancel(); return notKilled(delayed) },
	}
	results := map[string]<-chan error{}
	for name, call := range calls {
		results[name] = testenv.Go(func() error { return stalledCall(call) })
	}
	testenv.Until(t, "every call has begun", func() bool {
		return bytes.Count(allStacks(), []byte("stalls.stalledCall(")) == len(calls)
	})
	require.NoError(t, exec.Command("sh", "-c", fmt.Sprintf("kill -STOP $PPID; sleep %g; kill -CONT $PPID", limit.Seconds())).Run())

	deadline, _ := bounded.Deadline()
	assert.NoError(t, bounded.Err())
	assert.Positive(t, time.Until(deadline))
	for _, pid := range stopped {
		assert.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	}
	require.NoError(t, resume.Close())
	for name, result := range results {
		assert.NoError(t, testenv.Recv(t, result), name)
	}
}
