//go:build linux || darwin

package worker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

func TestMain(m *testing.M) {
	testenv.Play(map[string]func([]string){
		"forgetful": func([]string) { _, err := worker.Start(lifecycle.NewScope("s")); fmt.Print(err) },
		"owner":     playOwner,
	})
	if os.Remove(os.Getenv("SIGNAL_EARLY")) == nil {
		testenv.Check(syscall.Kill(os.Getpid(), syscall.SIGTERM))
		time.Sleep(time.Hour)
	}
	if os.Getenv("DIE_EARLY") != "" {
		fmt.Fprintln(os.Stderr, "bad flag")
		os.Exit(64)
	}
	worker.Main()
	testenv.ShareSettings()
	testenv.OverlapWaits()
	lifecycle.VerifyTestMain(m)
}

type none = struct{}

// A flags array lets a test hold a call, and see how far it has come.
type flags = *shm.Array[atomic.Int32]

const entered, proceed, wrote = 0, 1, 2

var (
	echo  = worker.Define("echo", func(_ *lifecycle.Scope, in []byte) ([]byte, error) { return in, nil })
	total int
	add   = worker.Define("add", func(_ *lifecycle.Scope, n int) (int, error) { total += n; return total, nil })
	hold  = worker.Define("hold", func(_ *lifecycle.Scope, f flags) (none, error) {
		for f.Data()[entered].Store(1); f.Data()[proceed].Load() == 0; {
			time.Sleep(100 * time.Microsecond)
		}
		f.Data()[wrote].Store(1)
		return none{}, nil
	})
	fill = worker.Define("fill", func(_ *lifecycle.Scope, in struct {
		X  []*shm.Array[int]
		At int
	}) (int, error) {
		return in.At * 2, in.X[1].Set(worker.Index()+1, in.At)
	})
	act = worker.Define("act", func(call *lifecycle.Scope, what string) (none, error) {
		fmt.Fprintln(os.Stderr, "about to", what)
		var err error
		switch what {
		case "fail":
			_, err = os.Open("/no/such/file")
		case "panic":
			panic("boom")
		case "exit":
			os.Exit(3)
		case "goexit":
			runtime.Goexit()
		case "return a typed nil":
			err = (*fs.PathError)(nil)
		case "segfault":
			for range 500 { // whose stacks follow the cause
				go time.Sleep(time.Hour)
			}
			mem := testenv.Must(syscall.Mmap(-1, 0, 1, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE))
			*unsafe.SliceData(mem) = 1
		case "hang":
			time.Sleep(time.Hour)
		case "loop":
			for !worker.Cancelled() {
				time.Sleep(100 * time.Microsecond)
			}
		case "leave trouble in the call":
			_, err = call.Defer("x", func() error { return io.EOF })
		case "leave trouble in the worker":
			_, err = worker.Scope().Defer("state", func() error { return io.EOF })
		}
		return none{}, err
	})
)

func started(t *testing.T, opts ...worker.Option) (*lifecycle.Scope, *worker.Worker) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	w, err := worker.Start(s, append([]worker.Option{worker.Output(nil)}, opts...)...)
	require.NoError(t, err)
	return s, w
}

func second(_ any, err error) error { return err }

func workerError(t *testing.T, err error) (e *worker.Error) {
	t.Helper()
	require.ErrorAs(t, err, &e)
	return e
}

func newFlags(s *lifecycle.Scope, opts ...shm.Option) flags {
	return testenv.Must(shm.NewArray[atomic.Int32](s, shm.Shape{3}, opts...))
}

func awaitEntry(t *testing.T, f flags) {
	testenv.Until(t, "the call has begun", func() bool { return f.Data()[entered].Load() == 1 })
}

func TestMessagesOfAnySizeFromManyGoroutines(t *testing.T) {
	_, w := started(t, worker.Queue(4))
	var wg sync.WaitGroup
	for seed := range uint64(6) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range testenv.Rounds(200) {
				in := bytes.Repeat([]byte{byte(random.Uint32()), 1, 2}, random.IntN(1<<random.IntN(18)))
				switch random.IntN(3) {
				case 0:
					assert.True(t, bytes.Equal(in, testenv.Must(echo.Call(t.Context(), w, in))))
				case 1:
					future := testenv.Must(echo.Go(t.Context(), w, in))
					<-future.Done()
					assert.True(t, bytes.Equal(in, testenv.Must(future.Wait(t.Context()))))
				default:
					assert.NoError(t, echo.Send(t.Context(), w, in))
				}
			}
		})
	}
	wg.Wait()
	assert.NoError(t, w.Flush(t.Context()))
}

func TestStateLastsUntilRestart(t *testing.T) {
	_, w := started(t)
	for range 1000 {
		require.NoError(t, add.Send(t.Context(), w, 1))
	}
	assert.Equal(t, 1001, testenv.Must(add.Call(t.Context(), w, 1)))
	require.NoError(t, w.Restart())
	assert.Equal(t, 1, testenv.Must(add.Call(t.Context(), w, 1)))
	require.NoError(t, w.Close())
	for _, err := range []error{second(add.Call(t.Context(), w, 1)), w.Flush(t.Context()), w.Restart()} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	}
	assert.Equal(t, []any{-1, false, (*lifecycle.Scope)(nil)}, []any{worker.Index(), worker.Cancelled(), worker.Scope()})
}

func TestMapPassesArraysByReference(t *testing.T) {
	s, _ := started(t)
	team := testenv.Must(worker.StartTeam(s, 3))
	x := testenv.Must(shm.NewArray[int](s, shm.Shape{50}))
	inputs := make([]struct {
		X  []*shm.Array[int]
		At int
	}, 50)
	var want []int
	for i := range inputs {
		inputs[i].X, inputs[i].At, want = []*shm.Array[int]{nil, x}, i, append(want, 2*i)
	}
	assert.Equal(t, want, testenv.Must(fill.Map(t.Context(), team, inputs)))
	assert.Equal(t, []int{1, 2, 3}, x.Data()[:3])
	assert.NotContains(t, x.Data(), 0)

	inputs[7].At = 99
	assert.ErrorContains(t, second(fill.Map(t.Context(), team, inputs)), "input 7: worker")
	assert.Empty(t, testenv.Must(fill.Map(t.Context(), team, nil)))
	assert.NoError(t, team.Flush(t.Context()))
}

func TestClosedArrayIsGoneFromAWorkerThatIsBusyWithAnother(t *testing.T) {
	s, w := started(t)
	first, busy := newFlags(s, shm.Name("first")), newFlags(s)
	first.Data()[proceed].Store(1)
	testenv.Must(hold.Call(t.Context(), w, first))
	future := testenv.Must(hold.Go(t.Context(), w, busy))
	awaitEntry(t, busy)
	assertMapped(t, w, "tenure:first", true)

	require.NoError(t, first.Close())
	assertMapped(t, w, "tenure:first", false)
	assert.ErrorIs(t, second(hold.Go(t.Context(), w, first)), lifecycle.ErrClosed)
	busy.Data()[proceed].Store(1)
	testenv.Must(future.Wait(t.Context()))
}

func TestPagesAreNotReusedUnderACancelledCall(t *testing.T) {
	s, w := started(t, worker.Grace(time.Hour))
	st := testenv.Must(shm.NewStore(s, 1))
	f := newFlags(s, shm.In(st))
	data := f.Data()
	ctx, cancel := context.WithCancel(t.Context())
	running := testenv.Go(func() error { return second(hold.Call(ctx, w, f)) })
	awaitEntry(t, f)
	queued := testenv.Go(func() error { return second(add.Call(ctx, w, 100)) })
	cancel()
	assert.ErrorIs(t, workerError(t, testenv.Recv(t, running)), context.Canceled)
	assert.ErrorIs(t, testenv.Recv(t, queued), context.Canceled)

	closed := testenv.Go(f.Close)
	testenv.Until(t, "Close has begun", func() bool { return f.Use(func([]atomic.Int32) error { return nil }) != nil })
	assert.ErrorIs(t, second(shm.NewArray[byte](s, nil, shm.In(st))), lifecycle.ErrLimit)
	data[proceed].Store(1)
	require.NoError(t, testenv.Recv(t, closed))
	assert.Zero(t, newFlags(s, shm.In(st)).Data()[wrote].Load())
	assert.Zero(t, testenv.Must(add.Call(t.Context(), w, 0)), "the queued call was skipped")
	require.NoError(t, st.Close())
	assertMapped(t, w, "tenure:store", false)
}

func TestFullQueuePushesBack(t *testing.T) {
	s, w := started(t, worker.Queue(2))
	f := newFlags(s)
	future := testenv.Must(hold.Go(t.Context(), w, f))
	require.NoError(t, add.Send(t.Context(), w, 1))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	for _, err := range []error{add.Send(ctx, w, 10), w.Flush(ctx), second(future.Wait(ctx))} {
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	}
	f.Data()[proceed].Store(1)
	assert.Equal(t, 1, testenv.Must(add.Call(t.Context(), w, 0)))
}

func TestErrorAndPanicLeaveTheWorkerServing(t *testing.T) {
	_, w := started(t)
	e := workerError(t, second(act.Call(t.Context(), w, "fail")))
	assert.EqualError(t, e, fmt.Sprintf("worker 0 (pid %d) in act: open /no/such/file: no such file or directory", w.Process().Pid()))
	assert.ErrorIs(t, e, fs.ErrNotExist)
	assert.ErrorIs(t, e, syscall.ENOENT)
	assert.Regexp(t, `(?s)panic: boom.*worker_unix_test.go`, second(act.Call(t.Context(), w, "panic")).Error())
	assert.ErrorContains(t, second(act.Call(t.Context(), w, "return a typed nil")), "nil pointer")
	assert.ErrorIs(t, second(act.Call(t.Context(), w, "leave trouble in the call")), io.EOF)

	for range 20 {
		require.NoError(t, act.Send(t.Context(), w, "fail"))
	}
	assert.ErrorContains(t, w.Flush(t.Context()), "and 12 more sent calls failed")
	require.NoError(t, act.Send(t.Context(), w, "leave trouble in the worker"))
	assert.ErrorContains(t, w.Close(), "close worker/state: EOF")
}

func TestDeathIsExplainedAndTheWorkerReplaced(t *testing.T) {
	fault := syscall.SIGSEGV
	if runtime.GOOS == "darwin" {
		fault = syscall.SIGBUS // It keeps the other for addresses at which nothing is mapped.
	}
	for what, want := range map[string]string{
		"exit": "exited with code 3", "goexit": "runtime.Goexit", "segfault": fmt.Sprintf("crashed with signal %d", fault), "hang": "hung",
	} {
		t.Run(what, func(t *testing.T) {
			s, w := started(t, worker.Timeout(map[string]time.Duration{"hang": 300 * time.Millisecond}[what]))
			pid := w.Process().Pid()
			future := testenv.Must(act.Go(t.Context(), w, what))
			e := workerError(t, second(future.Wait(t.Context())))
			assert.ErrorContains(t, e, want)
			assert.Equal(t, []any{pid, "act", true}, []any{e.Pid, e.Func, e.Dead})
			assert.Contains(t, e.Output, "about to "+what)
			assert.Equal(t, e, second(hold.Call(t.Context(), w, newFlags(s))))
			require.NoError(t, w.Restart())
			assert.Equal(t, 1, testenv.Must(add.Call(t.Context(), w, 1)))
		})
	}
}

func TestDeathThatNoCallHasReturnedIsReportedByClose(t *testing.T) {
	_, w := started(t)
	require.NoError(t, w.Process().Signal(os.Kill))
	testenv.Recv(t, w.Process().Done())
	assert.Equal(t, syscall.SIGKILL, workerError(t, w.Close()).Signal)
}

func TestCancelledCallStopsOrItsWorkerIsKilled(t *testing.T) {
	for what, grace := range map[string]time.Duration{"loop": time.Hour, "hang": time.Millisecond} {
		r, out := io.Pipe()
		s, _ := started(t)
		team := testenv.Must(worker.StartTeam(s, 1, worker.Grace(grace), worker.Output(out)))
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = r.Read(make([]byte, 1)); _ = r.Close(); cancel() }()
		e := workerError(t, second(act.Map(ctx, team, []string{what})))
		assert.ErrorIs(t, e, context.Canceled)
		assert.Contains(t, e.Output, "about to")
		if _, err := add.Call(t.Context(), team.Worker(0), 0); what == "loop" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "still inside act")
		}
	}
}

func TestCloseKillsAStuckWorkerAndSaysWhatWasLost(t *testing.T) {
	_, w := started(t, worker.Grace(time.Millisecond))
	require.NoError(t, errors.Join(act.Send(t.Context(), w, "hang"), add.Send(t.Context(), w, 1)))
	assert.ErrorContains(t, w.Close(), "2 calls unfinished")

	s, w := started(t, worker.Grace(time.Hour))
	f := newFlags(s)
	future := testenv.Must(hold.Go(t.Context(), w, f))
	awaitEntry(t, f)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, s.Shutdown(ctx))
	assert.ErrorIs(t, second(future.Wait(t.Context())), lifecycle.ErrClosed)
}

func TestProgramThatDoesNotReachMainIsTold(t *testing.T) {
	s, _ := started(t)
	assert.Contains(t, string(testenv.Must(testenv.Command("forgetful").Output())), "has not called worker.Main")
	_, err := worker.StartTeam(s, 5, worker.Env("DIE_EARLY=1"), worker.Output(nil))
	assert.ErrorContains(t, err, "exited with code 64 before it reached worker.Main")
	assert.ErrorContains(t, err, "bad flag")
	assert.Equal(t, 1, s.Usage().Processes)
}

func TestBadInputIsAnErrorAtTheCall(t *testing.T) {
	s, w := started(t)
	ctx, name := t.Context(), func() string { return fmt.Sprint(rand.Uint64()) }
	nop := func(*lifecycle.Scope, int) (none, error) { return none{}, nil }
	type job struct{ Log io.Writer }
	worker.Define("twin", nop)
	for want, err := range map[string]error{
		"job.Log is io.Writer": worker.Define(name(), func(*lifecycle.Scope, job) (none, error) { return none{}, nil }).Send(ctx, w, job{}),
		"only the caller":      worker.Define(name(), func(*lifecycle.Scope, int) (flags, error) { return nil, nil }).Send(ctx, w, 0),
		"package-level":        second(worker.Define(name(), nop).Call(ctx, w, 0)),
		"two functions":        worker.Define("twin", nop).Send(ctx, w, 0),
		"Define is nil":        worker.Define[int, int](name(), nil).Send(ctx, w, 0),
		"larger than 64 MiB":   echo.Send(ctx, w, make([]byte, 65<<20)),
		"worker is nil":        add.Send(ctx, nil, 0),
		"team is nil":          second(add.Map(ctx, nil, nil)),
		"size is 0":            second(worker.StartTeam(s, 0)),
		"queue is 0":           second(worker.Start(s, worker.Queue(0))),
		"negative":             second(worker.Start(s, worker.Grace(-1))),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, testenv.Must(add.Call(ctx, w, 0)))
}

func TestEverySystemCallMayFail(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	testenv.Native(t)
	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error { return second(worker.StartTeam(s, 1, pinned)) }, nil)
}

func TestSentCallsLostWithAHungWorkerAreReported(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	for _, stopped := range []bool{false, true} {
		s, w := started(t, worker.Grace(0))
		f := newFlags(s)
		f.Data()[proceed].Store(1)
		testenv.Must(hold.Call(t.Context(), w, f))
		clear(f.Data())
		if stopped {
			require.NoError(t, w.Process().Signal(syscall.SIGSTOP))
			testenv.Until(t, "it stops", func() bool { return testenv.Must(procfs.Stat(w.Process().Pid())).State == 'T' })
		}
		future := testenv.Must(hold.Go(t.Context(), w, f))
		require.NoError(t, add.Send(t.Context(), w, 1))
		if !stopped {
			awaitEntry(t, f)
		}
		future.Cancel()
		require.NoError(t, f.Close())
		assert.ErrorContains(t, w.Flush(t.Context()), "hung")
	}
}
