//go:build cgo && linux && !tenure_posix && !asan && !msan

package growth

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

type none = struct{}

var (
	workersEngine plugin.Library
	kept          = make([][]byte, 0, 1000)
	garbage       []byte

	load = worker.Define("load", func(_ *lifecycle.Scope, path string) (_ none, err error) {
		workersEngine, err = plugin.Open(path)
		return none{}, err
	})
	touch = worker.Define("touch", func(_ *lifecycle.Scope, a *shm.Array[int]) (none, error) { return none{}, a.Set(1, 0) })
	act   = worker.Define("act", func(_ *lifecycle.Scope, what string) (_ none, err error) {
		misbehave(what)
		return none{}, nil
	})
)

func misbehave(what string) {
	switch what {
	case "file":
		testenv.Must(os.Open(os.DevNull))
	case "entry":
		testenv.Must(worker.Scope().Defer("piles up", func() error { return nil }))
	case "goroutine":
		go func() { select {} }()
	case "temporary":
		testenv.Check(testenv.Must(os.CreateTemp("", "left")).Close())
	case "go":
		kept = append(kept, make([]byte, 256<<10))
		clear(kept[len(kept)-1])
	case "lose", "hoard":
		workersEngine.Call(what, 256<<10)
	default:
		garbage = make([]byte, 64<<10)
	}
}

func acting(t *testing.T, what string, workers ...*worker.Worker) func(int) {
	return func(int) {
		for _, w := range workers {
			testenv.Must(act.Call(t.Context(), w, what))
		}
	}
}

func TestLeakInAWorkerIsReportedAsInProcess(t *testing.T) {
	s, path := checked(t), buildEngine(t)
	t.Setenv("TMPDIR", t.TempDir())
	for what, kind := range map[string]lifecycle.LeakKind{
		"file": lifecycle.LeakDescriptor, "entry": lifecycle.LeakEntry, "go": lifecycle.LeakGoHeap, "lose": lifecycle.LeakCHeap,
		"goroutine": lifecycle.LeakGoroutine, "temporary": lifecycle.LeakTempFile,
	} {
		if testing.Short() && what != "file" && what != "lose" {
			continue
		}
		w := testenv.Must(worker.Start(s, worker.Env("TENURE_TRACE=0")))
		testenv.Must(load.Call(t.Context(), w, path))
		r := measure(acting(t, what, w), lifecycle.Steps(80))
		leak := only(t, r, kind)
		assert.Equal(t, []any{[]int{0}, 1.0}, []any{leak.Workers, leak.PerStep})
		assert.Regexp(t, `(?s), in worker 0\n.*growth.misbehave`, r.String())
		if what != "go" || !race.Enabled { // The race detector's own memory grows with Go's.
			assert.Empty(t, measure(acting(t, what, w), lifecycle.Steps(80), lifecycle.IgnoreFunction("growth.misbehave")).Leaks, what)
		}
		require.NoError(t, w.Close())
	}
}

func TestWhatAWorkerCannotSeeIsStillProcessMemory(t *testing.T) {
	testenv.Slow(t)
	w := testenv.Must(worker.Start(checked(t)))
	testenv.Must(load.Call(t.Context(), w, buildEngine(t)))
	only(t, measure(acting(t, "hoard", w), lifecycle.Steps(240)), lifecycle.LeakProcessMemory)
}

func TestProcessMemoryOfATeamNamesTheWorkerThatGrowsAndTheLine(t *testing.T) {
	testenv.Slow(t)
	team := testenv.Must(worker.StartTeam(checked(t), 3))
	last := team.Worker(2)
	testenv.Must(load.Call(t.Context(), last, buildEngine(t)))
	leak := only(t, measure(acting(t, "hoard", last), lifecycle.Steps(240)), lifecycle.LeakProcessMemory)
	require.Len(t, leak.Names, 1)
	assert.Contains(t, leak.Names[0], "/team/worker 2/")
	assert.Regexp(t, `worker.StartTeam.*`+t.Name(), fmt.Sprint(leak.Stack))
}

func TestProfileGivesWorkersTheLineOfTheirTeamOrBatch(t *testing.T) {
	s := checked(t)
	testenv.Must(worker.StartTeam(s, 2))
	testenv.Must(environments.Start(t.Context(), s, 2, "", sim.Workers(2)))
	var profile strings.Builder
	require.NoError(t, pprof.Lookup("tenure").WriteTo(&profile, 1))
	assert.Contains(t, profile.String(), "worker.StartTeam")
	assert.NotContains(t, profile.String(), "wait.Each")
}

// Run it with -count=200 to look for false alarms.
func TestWorkerThatOnlyBorrowsAndMakesGarbagePasses(t *testing.T) {
	testenv.Slow(t)
	s := checked(t)
	w := testenv.Must(worker.Start(s))
	assert.Equal(t, "no leaks", measure(acting(t, "garbage", w)).String())
	var arrays []*shm.Array[int]
	for range 80 {
		arrays = append(arrays, testenv.Must(shm.NewArray[int](s, shm.Shape{1})))
	}
	r := measure(func(n int) { testenv.Must(touch.Call(t.Context(), w, arrays[n-1])) }, lifecycle.Steps(80))
	for _, leak := range r.Leaks {
		assert.Empty(t, leak.Workers, r.String())
	}
}

type environment struct{ what string }

func (environment) Sizes() (int, int)             { return 1, 1 }
func (environment) Reset(uint64, []float32) error { return nil }

func (e environment) Step(_, _ []float32) (sim.Outcome, error) {
	if e.what != "" {
		misbehave(e.what)
	}
	return sim.Outcome{}, nil
}

var environments = sim.Define("environment", func(_ *lifecycle.Scope, what string) (sim.Env[float32, float32], error) {
	return environment{what}, nil
})

func stepping(t *testing.T, what string) func(int) {
	envs := testenv.Must(environments.Start(t.Context(), checked(t), 3, what, sim.Workers(3)))
	require.NoError(t, envs.Reset(t.Context(), 1))
	ctx := t.Context()
	return func(int) { testenv.Check(envs.Step(ctx)) }
}

func TestEqualSitesOfSeveralWorkersAreOneEntry(t *testing.T) {
	testenv.Slow(t)
	leak := only(t, measure(stepping(t, "file"), lifecycle.Steps(80)), lifecycle.LeakDescriptor)
	assert.Equal(t, []any{[]int{0, 1, 2}, 3.0}, []any{leak.Workers, leak.PerStep})
}

func TestCleanEnvironmentsPass(t *testing.T) {
	assert.Equal(t, "no leaks", measure(stepping(t, "")).String())
}

func TestWorkerThatCannotBeCheckedIsANote(t *testing.T) {
	testenv.Slow(t)
	s := checked(t)
	for want, disturb := range map[string]func(*worker.Worker){
		"in worker 0, growth was not checked, because the process is stopped": func(w *worker.Worker) {
			require.NoError(t, w.Process().Signal(syscall.SIGSTOP))
			testenv.AwaitStop(t, w.Process().Pid())
		},
		"in worker 0, growth was not checked, because the process ended": func(w *worker.Worker) {
			require.NoError(t, w.Process().Signal(os.Kill))
			require.Error(t, w.Process().Wait(t.Context()))
		},
		"workers that started during the check": func(w *worker.Worker) { require.NoError(t, w.Restart()) },
	} {
		w := testenv.Must(worker.Start(s))
		r := measure(func(n int) {
			if n == 4 {
				disturb(w)
			}
		}, lifecycle.Steps(8))
		assert.Empty(t, r.Leaks)
		assert.Contains(t, r.String(), want)
		if w.Process().Signal(syscall.SIGCONT) == nil {
			only(t, measure(acting(t, "file", w), lifecycle.Steps(8)), lifecycle.LeakDescriptor)
		}
		_ = w.Close() // It fails for the one that was killed.
	}
}

func TestWorkerIsCheckedFromABubble(t *testing.T) {
	testenv.Slow(t)
	w := testenv.Must(worker.Start(checked(t)))
	synctest.Test(t, func(t *testing.T) {
		only(t, measure(acting(t, "file", w), lifecycle.Steps(8)), lifecycle.LeakDescriptor)
	})
}

// A spy keeps the failure of a test that is expected to fail.
type spy struct {
	*testing.T
	failure string
}

func (s *spy) Errorf(_ string, args ...any) { s.failure = args[0].(lifecycle.Report).String() }

func TestParallelTestLooksOnlyInsideItsOwnWorkers(t *testing.T) {
	others := testenv.Must(worker.Start(checked(t)))
	t.Run("parallel", func(t *testing.T) {
		t.Parallel()
		lifecycle.AssertNoLeaks(t)
		own, watcher := testenv.Must(worker.Start(lifecycle.NewTestScope(t))), &spy{T: t}
		lifecycle.AssertNoGrowth(watcher, func() { acting(t, "file", own)(0); acting(t, "entry", others)(0) }, lifecycle.Steps(8))
		assert.Contains(t, watcher.failure, "1 place\n\neach step adds 1 descriptor")
	})
}
