package leakcheck_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

var alsoGoroutines = lifecycle.Also(lifecycle.LeakGoroutine)

// A gate holds goroutines until its test ends.
type gate chan struct{}

func newGate(t *testing.T) gate {
	lifecycle.AssertNoLeaks(t, alsoGoroutines)
	g := make(gate)
	t.Cleanup(func() { close(g) })
	return g
}

func (g gate) wait() { <-g }

//go:noinline
func (g gate) startWaiter() { go g.wait() }

// startOrphans starts waiters from a goroutine that then returns, so that only their label says whose they are.
func (g gate) startOrphans(t *testing.T, n int) {
	var starter uint64
	<-testenv.Go(func() error {
		for range n {
			g.startWaiter()
		}
		starter = origin.Goroutines()[0].ID
		return nil
	})
	awaitGoroutines(t, func(other *origin.Goroutine) bool {
		return other.ID == starter || other.Creator == starter && other.State != "chan receive"
	})
}

// awaitGoroutines waits until none is busy.
func awaitGoroutines(t *testing.T, busy func(*origin.Goroutine) bool) {
	testenv.Until(t, "goroutines to settle", func() bool {
		for _, g := range origin.Goroutines() {
			if busy(g) {
				return false
			}
		}
		return true
	})
}

func TestGoroutineIsALeakOnlyOnRequestAndNamesBothLines(t *testing.T) {
	g := newGate(t)
	assert.Empty(t, verdict(g.startWaiter))
	text := verdict(func() { g.startOrphans(t, 2) }, alsoGoroutines)
	assert.Contains(t, text, "found 2 leaks from 1 place")
	assert.Regexp(t, `2 goroutines still running\n    blocked in chan receive, at leakcheck_test.gate.wait \(.*goroutines_test.go:\d+\)\n`+
		`    made by: leakcheck_test.gate.startWaiter \(.*goroutines_test.go:\d+\)`, text)
	assert.Empty(t, verdict(func() {}, alsoGoroutines), "a later test is not blamed")
	for _, name := range []string{"leakcheck_test.gate.wait", "leakcheck_test.gate.startWaiter"} {
		assert.Empty(t, verdict(func() { g.startOrphans(t, 1) }, alsoGoroutines, lifecycle.IgnoreFunction(name)))
	}
}

// overlapping runs each body as a test, and judges them in order once all have run.
func overlapping(bodies ...func()) (verdicts []string) {
	var begun, ran sync.WaitGroup
	begun.Add(len(bodies))
	ran.Add(len(bodies))
	var turns []chan string
	for _, body := range bodies {
		turn := make(chan string)
		turns = append(turns, turn)
		go func() {
			fake := new(testenv.FakeT)
			lifecycle.AssertNoLeaks(fake, alsoGoroutines, lifecycle.Patience(0))
			begun.Done()
			begun.Wait()
			body()
			ran.Done()
			<-turn
			turn <- fake.End()
		}()
	}
	ran.Wait()
	for _, turn := range turns {
		turn <- ""
		verdicts = append(verdicts, <-turn)
	}
	return verdicts
}

func TestGoroutinesOfParallelTestsAreToldApart(t *testing.T) {
	g := newGate(t)
	verdicts := overlapping(
		func() {},
		func() { g.startOrphans(t, 2) },
		func() { g.startOrphans(t, 3) },
		func() {
			pprof.Do(context.Background(), pprof.Labels("a", "b"), func(context.Context) { g.startWaiter() })
		},
		func() {},
	)
	for i, want := range []string{"", "found 2 leaks from 1 place", "found 3 leaks from 1 place", "found 1 leak from 1 place", ""} {
		got, _, _ := strings.Cut(verdicts[i], "\n")
		assert.Equal(t, want, got, verdicts[i])
	}
}

func TestWhatAnEarlierTestsGoroutineStartsIsNotBlamedOnALaterOne(t *testing.T) {
	g, next := newGate(t), make(chan struct{})
	verdict(func() {
		go func() {
			<-next
			g.startWaiter()
			next <- struct{}{}
		}()
	})
	assert.Empty(t, verdict(func() { next <- struct{}{}; <-next }, alsoGoroutines))
}

func TestHousekeepingGoroutinesAreNoLeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t, alsoGoroutines)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	signal.Stop(signals)
	runtime.AddCleanup(new([64]byte), func(int) {}, 0)
	runtime.GC()
	t.Run("subtest", func(*testing.T) {})

	var s *lifecycle.Scope
	text := verdict(func() { s = lifecycle.NewScope("forgotten", lifecycle.OnThread()) }, alsoGoroutines)
	require.NoError(t, s.Close())
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "1 scope left open")
}

func TestGoroutinesThatPileUpAreGrowth(t *testing.T) {
	report := testenv.Must(lifecycle.CheckGrowth(newGate(t).startWaiter, lifecycle.Steps(400)))
	assert.Contains(t, report.String(), "each step adds 1 goroutine still running")
}

func TestBriefGoroutinesIdleConnectionsAndAFillingPoolAreNoGrowth(t *testing.T) {
	g, pool := newGate(t), 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()
	report := testenv.Must(lifecycle.CheckGrowth(func() {
		resp, err := server.Client().Get(server.URL)
		require.NoError(t, err)
		testenv.Must(io.Copy(io.Discard, resp.Body))
		require.NoError(t, resp.Body.Close())
		if pool < 100 {
			pool++
			g.startWaiter()
		}
		go func() {}()
	}, lifecycle.Steps(240)))
	assert.NotContains(t, report.String(), "goroutine")
}
