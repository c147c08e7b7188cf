//go:build linux || darwin

package worker_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

func TestSentCallsThatAreLostAreReportedHoweverTheWorkerEnds(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, end := range map[string]func(*lifecycle.Scope, *worker.Worker) error{
		"Close":    func(_ *lifecycle.Scope, w *worker.Worker) error { return w.Close() },
		"Shutdown": func(s *lifecycle.Scope, _ *worker.Worker) error { return s.Shutdown(ended) },
		"a death that a call has returned": func(_ *lifecycle.Scope, w *worker.Worker) error {
			testenv.Check(w.Process().Signal(os.Kill))
			assert.Error(t, second(add.Call(t.Context(), w, 0)))
			return w.Flush(t.Context())
		},
		"Restart, then Flush": func(_ *lifecycle.Scope, w *worker.Worker) error {
			testenv.Check(w.Restart())
			return w.Flush(t.Context())
		},
		"Restart twice, then Close": func(_ *lifecycle.Scope, w *worker.Worker) error {
			testenv.Check(errors.Join(w.Restart(), w.Restart()))
			return w.Close()
		},
		"a Restart that fails, then Close": func(_ *lifecycle.Scope, w *worker.Worker) error {
			t.Setenv("DIE_EARLY", "1")
			defer t.Setenv("DIE_EARLY", "")
			assert.ErrorContains(t, w.Restart(), "before it reached worker.Main")
			return w.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := started(t, worker.Grace(0))
			require.NoError(t, errors.Join(act.Send(t.Context(), w, "hang"), add.Send(t.Context(), w, 1), add.Send(t.Context(), w, 1)))
			err := end(s, w)
			assert.True(t, workerError(t, err).Dead)
			assert.Equal(t, 1, strings.Count(err.Error(), "3 sent calls did not finish"), err)
			assert.NoError(t, s.Close(), "it is said once")
		})
	}
}

func TestErrorOfASentCallOutlastsARestart(t *testing.T) {
	_, w := started(t)
	require.NoError(t, errors.Join(act.Send(t.Context(), w, "fail"), w.Restart()))
	assert.ErrorIs(t, w.Flush(t.Context()), fs.ErrNotExist)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestOutputThatIsDroppedIsReported(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	blocked := testenv.NewBlockedWriter()
	defer blocked.Unblock()
	for want, out := range map[string]io.Writer{
		"a Write blocked": blocked,
		"no space left":   writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC }),
	} {
		_, w := started(t, worker.Output(out))
		testenv.Must(act.Call(t.Context(), w, "speak"))
		assert.ErrorContains(t, w.Close(), "15 B of its output was dropped: "+want)
	}
}

func TestCrashIsExplainedThoughTheWriterBlocks(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	out := testenv.NewBlockedWriter()
	defer out.Unblock()
	_, w := started(t, worker.Output(out))
	testenv.Must(act.Call(t.Context(), w, "speak"))
	testenv.Until(t, "the Writer blocks", out.Entered)
	assert.Contains(t, workerError(t, second(act.Call(t.Context(), w, "exit"))).Output, "about to exit")
	out.Unblock()
	assert.NoError(t, w.Close(), "nothing is dropped before Close")
}

func TestNoGraceStillLetsAnIdleWorkerCloseItsScope(t *testing.T) {
	s, w := started(t, worker.Grace(0))
	testenv.Must(act.Call(t.Context(), w, "leave trouble in the worker"))
	err := w.Close()
	assert.ErrorIs(t, err, io.EOF)
	assert.NotContains(t, err.Error(), "killed")
	assert.NoError(t, testenv.Must(worker.StartTeam(s, 4, worker.Grace(0))).Close())
}

func TestIdleWorkerThatCannotCloseItsScopeIsReported(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	_, w := started(t, worker.Grace(0))
	require.NoError(t, w.Process().Signal(syscall.SIGSTOP))
	testenv.AwaitStop(t, w.Process().Pid())
	assert.ErrorContains(t, w.Close(), "had not closed its scope")
}

var limitFiles = worker.Define("limit files", func(_ *lifecycle.Scope, n uint64) (old uint64, err error) {
	var limit syscall.Rlimit
	testenv.Check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	old, limit.Cur = limit.Cur, n
	return old, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
})

func TestArrayThatAWorkerCannotMapFailsTheCallAndIsTriedAgain(t *testing.T) {
	s, w := started(t)
	f := newFlags(s)
	f.Data()[proceed].Store(1)
	usual := testenv.Must(limitFiles.Call(t.Context(), w, 0))
	assert.ErrorIs(t, second(hold.Call(t.Context(), w, f)), syscall.EMFILE)
	testenv.Must(limitFiles.Call(t.Context(), w, usual))
	testenv.Until(t, "a call succeeds", func() bool { return second(hold.Call(t.Context(), w, f)) == nil })
}

func TestNilAndZeroValuesGiveAnErrorOrNothing(t *testing.T) {
	s, w := started(t)
	ctx, team := t.Context(), testenv.Must(worker.StartTeam(s, 1))
	testenv.CallUnmade[worker.Worker](t)
	testenv.CallUnmade[worker.Team](t)
	testenv.CallUnmade[worker.Func[int, int]](t, w, team, []int{1})
	testenv.CallUnmade[worker.TeamFunc[int, int]](t, team)
	testenv.CallUnmade[worker.Member](t, 8)
	testenv.CallUnmade[worker.Future[int]](t)
	testenv.CallUnmade[worker.Error](t)
	for _, err := range []error{
		add.Send(ctx, new(worker.Worker), 0), second(add.Map(ctx, new(worker.Team), []int{1})), hold.Send(ctx, w, new(shm.Array[atomic.Int32])),
	} {
		assert.ErrorIs(t, err, fs.ErrInvalid)
	}
}
