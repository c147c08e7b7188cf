//go:build linux || darwin

package worker_test

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// exercise makes every kind of call, each slow enough to need the session's goroutines.
func exercise(t *testing.T, s *lifecycle.Scope, team *worker.Team) {
	w, f := team.Worker(0), newFlags(s)
	future := testenv.Must(hold.Go(t.Context(), w, f))
	done := future.Done()
	require.NoError(t, echo.Send(t.Context(), w, make([]byte, 1<<20)))
	f.Data()[proceed].Store(1)
	<-done
	testenv.Must(future.Wait(t.Context()))
	assert.Len(t, testenv.Must(echo.Call(t.Context(), w, make([]byte, 1<<20))), 1<<20)
	assert.Len(t, testenv.Must(echo.Map(t.Context(), team, make([][]byte, 5))), 5)

	future = testenv.Must(act.Go(t.Context(), w, "loop"))
	future.Cancel()
	assert.ErrorIs(t, second(future.Wait(t.Context())), context.Canceled)
	assert.NoError(t, errors.Join(team.Flush(t.Context()), f.Close()))
}

func TestWorkersMadeOutsideABubbleWorkInsideAndAfter(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	s, _ := started(t)
	for _, s := range []*lifecycle.Scope{s, s.Child("thread", lifecycle.OnThread())} {
		team := testenv.Must(worker.StartTeam(s, 2, worker.Timeout(time.Hour), worker.Output(io.Discard)))
		f := newFlags(s)
		var future *worker.Future[none]
		var done <-chan struct{}
		synctest.Test(t, func(t *testing.T) {
			exercise(t, s, team)
			require.NoError(t, team.Worker(0).Restart())
			exercise(t, s, team)
			future = testenv.Must(hold.Go(t.Context(), team.Worker(1), f))
			done = future.Done()
		})
		f.Data()[proceed].Store(1)
		testenv.Recv(t, done)
		testenv.Recv(t, future.Done())
		exercise(t, s, team)
		synctest.Test(t, func(t *testing.T) { assert.NoError(t, errors.Join(f.Close(), team.Close())) })
	}
}

func TestTimeoutAndGraceRunOnTheRealClockInABubble(t *testing.T) {
	_, timed := started(t, worker.Timeout(50*time.Millisecond))
	_, impatient := started(t, worker.Grace(time.Millisecond))
	synctest.Test(t, func(t *testing.T) {
		assert.ErrorIs(t, second(act.Call(t.Context(), timed, "hang")), os.ErrDeadlineExceeded)
		require.NoError(t, act.Send(t.Context(), impatient, "hang"))
		assert.ErrorContains(t, impatient.Close(), "grace period of 1ms, and was killed with 1 call unfinished")
	})
}

func TestWorkersMadeInABubbleEndInIt(t *testing.T) {
	s, _ := started(t)
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, s.Run("bubble", func(s *lifecycle.Scope) error {
			exercise(t, s, testenv.Must(worker.StartTeam(s, 2, worker.Output(nil))))
			return nil
		}))
	})
}

func TestRestartsOnOneThreadDoNotWaitForEachOther(t *testing.T) {
	s, _ := started(t)
	thread := s.Child("thread", lifecycle.OnThread())
	w := testenv.Must(worker.Start(thread))
	var restarts []<-chan error
	for range 3 {
		restarts = append(restarts, testenv.Go(func() error { return thread.DoOnThread(w.Restart) }))
	}
	for _, restarted := range restarts {
		assert.NoError(t, testenv.Recv(t, restarted))
	}
}

func TestCrashUnderAFutureIsReportedOnceUnlessItIsCollected(t *testing.T) {
	_, w := started(t)
	crashAndRestart := func() *worker.Future[none] {
		future := testenv.Must(act.Go(t.Context(), w, "exit"))
		testenv.Recv(t, future.Done())
		require.NoError(t, w.Restart())
		return future
	}
	crashAndRestart()
	assert.True(t, workerError(t, w.Flush(t.Context())).Dead)
	assert.NoError(t, w.Flush(t.Context()))

	assert.Error(t, second(crashAndRestart().Wait(t.Context())))
	assert.NoError(t, w.Flush(t.Context()))

	for range 10 {
		crashAndRestart()
	}
	err := w.Close()
	assert.ErrorContains(t, err, "exited with code 3")
	assert.ErrorContains(t, err, "and 2 more")
}

func TestFutureThatRestartCutsShortMayBeDropped(t *testing.T) {
	_, w := started(t, worker.Grace(0))
	testenv.Must(act.Go(t.Context(), w, "hang"))
	require.NoError(t, w.Restart())
	assert.NoError(t, w.Close())
}
