//go:build cgo && linux && !tenure_posix && !asan && !msan

package growth

import (
	"context"
	"encoding/json"
	"io"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/ctrace"
	"github.com/tenure/tenure/shm/worker"
)

// watchBeside makes up for a starved goroutine's lost turns, so that step is called that many
// times at an even pace.
func watchBeside(t *testing.T, duration time.Duration, times int, step func()) (r lifecycle.Report) {
	ended := testenv.Go(func() (err error) {
		r, err = lifecycle.Watch(t.Context(), duration)
		return err
	})
	pace := time.NewTicker(duration / time.Duration(times))
	defer pace.Stop()
	for began, done := time.Now(), 0; ; {
		select {
		case err := <-ended:
			require.NoError(t, err)
			return r
		case <-pace.C:
		}
		for ; done < min(times, int(float64(times)*time.Since(began).Seconds()/duration.Seconds())); done++ {
			step()
		}
	}
}

// watchUntilFound tries ever longer watches, since a busy machine can hide a trend in a short one.
func watchUntilFound(t *testing.T, kind lifecycle.LeakKind, times int, step func()) (lifecycle.Report, lifecycle.Leak) {
	for duration := 400 * time.Millisecond; ; duration *= 2 {
		r := watchBeside(t, duration, times, step)
		if i := slices.IndexFunc(r.Leaks, func(l lifecycle.Leak) bool { return l.Kind == kind && len(l.Stack) > 0 }); i >= 0 {
			return r, r.Leaks[i]
		}
		require.Less(t, duration, testenv.Hang/2, r.String())
	}
}

func TestWatchNamesTheLineOfCThatLeaks(t *testing.T) {
	engine := loadEngine(t)
	r, leak := watchUntilFound(t, lifecycle.LeakCHeap, 400, func() { engine.Call("lose", 32<<10) })
	assert.Regexp(t, `each second adds about [\d,]+ C heap blocks not freed \(.*\)\n +made by: malloc\n +lose `, r.String())
	assert.InEpsilon(t, 32<<10, leak.BytesPerSecond/leak.PerSecond, 0.05)
	assert.ErrorContains(t, ctrace.WriteHeapProfile(io.Discard), "its rate is 0", "the watch has put the profile back")

	text := testenv.Must(json.Marshal(r))
	assert.Regexp(t, `^{"version":1,.*"per_second":.*"bytes_per_second":`, string(text))
	var stored lifecycle.Report
	require.NoError(t, json.Unmarshal(text, &stored))
	assert.Equal(t, r.String(), stored.String())
}

func TestWatchNamesTheLineOfCThatOpens(t *testing.T) {
	engine := loadEngine(t)
	var fds []int
	r, _ := watchUntilFound(t, lifecycle.LeakDescriptor, 100, func() { fds = append(fds, engine.Call("lose_stream", 0)) })
	for _, fd := range fds {
		require.NoError(t, syscall.Close(fd))
	}
	assert.Regexp(t, `/dev/null\n +made by: fopen\n +lose_stream `, r.String())
}

func TestWatchPassesWhatOnlyReplacesOlderThings(t *testing.T) {
	engine := loadEngine(t)
	runtime.LockOSThread() // Another thread would take its blocks from another arena, and so use more memory.
	defer runtime.UnlockOSThread()
	replace := func(n, size int) {
		for range n {
			engine.Call("evict", 0)
			engine.Call("insert", size)
		}
	}
	replace(4000, 20<<10)
	defer replace(4000, 0)
	engine.Call("reopen", 200)
	defer engine.Call("reopen", 0)
	r := watchBeside(t, 400*time.Millisecond, 200, func() { replace(10, 20<<10); engine.Call("reopen", 1) })
	assert.True(t, r.Clean(), r.String())
}

func TestWatchLooksInsideWorkers(t *testing.T) {
	s, path := checked(t), buildEngine(t)
	quiet, leaky := testenv.Must(worker.Start(s)), testenv.Must(worker.Start(s))
	testenv.Must(load.Call(t.Context(), leaky, path))
	r, leak := watchUntilFound(t, lifecycle.LeakCHeap, 100, func() {
		acting(t, "lose", leaky)(0)
		acting(t, "nothing", quiet)(0)
	})
	assert.Len(t, leak.Workers, 1)
	assert.Regexp(t, `, in worker 0\n +made by: malloc\n +lose `, r.String())
}

func TestWatchIsHeldUpByNoWorker(t *testing.T) {
	w := testenv.Must(worker.Start(checked(t)))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	ended := testenv.Go(func() error { _, err := lifecycle.Watch(ctx, time.Hour); return err })
	assert.ErrorIs(t, testenv.Recv(t, ended), context.DeadlineExceeded)

	require.NoError(t, syscall.Kill(w.Process().Pid(), syscall.SIGSTOP))
	testenv.Until(t, "the worker has stopped", func() bool { return testenv.Must(procfs.Stat(w.Process().Pid())).State == 'T' })
	r := testenv.Must(lifecycle.Watch(t.Context(), time.Millisecond))
	assert.Contains(t, r.String(), "in worker 0, growth was not checked, because the process is stopped")
	require.NoError(t, syscall.Kill(w.Process().Pid(), syscall.SIGCONT))
	acting(t, "nothing", w)(0)
}
