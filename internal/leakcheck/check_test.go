package leakcheck_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

// verdict runs body as a test of its own, and returns the checker's complaint.
func verdict(body func(), opts ...lifecycle.CheckOption) string {
	result := make(chan string)
	go func() {
		fake := new(testenv.FakeT)
		lifecycle.AssertNoLeaks(fake, append(opts, lifecycle.Patience(0))...)
		body()
		result <- fake.End()
	}()
	return <-result
}

func forgetScope() *lifecycle.Scope { return lifecycle.NewScope("forgotten") }

func TestOpenScopeIsReportedOnceWithItsStack(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Tracing(t, tracing.On)
	var s *lifecycle.Scope
	text := verdict(func() {
		s = forgetScope()
		add(s.Child("episode"), "frame", lifecycle.Cost(lifecycle.Usage{Bytes: 8 << 20}))
	})
	defer s.Close()
	for _, want := range []string{
		"found 1 leak from 1 place", "1 scope left open, holding 1 resource, 8 MiB", "with: frame",
		"made by: lifecycle.NewScope", "leakcheck_test.forgetScope (", "check_test.go:", "fix: defer its Close",
	} {
		assert.Contains(t, text, want)
	}
	assert.Empty(t, verdict(func() {}), "a later test is not blamed")
	assert.Empty(t, verdict(func() { _ = forgetScope().Close() }))
}

func TestPermanentScopeIsNoLeakButItsEntriesAre(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var s *lifecycle.Scope
	assert.Empty(t, verdict(func() { s = lifecycle.NewScope("binding", lifecycle.Permanent()) }))
	defer s.Close()
	text := verdict(func() { add(s, "handle") })
	assert.Contains(t, text, "1 entry left in an older scope\n    binding/handle")
}

func TestManyLeaksAreGroupedBySiteLargestFirst(t *testing.T) {
	t.Cleanup(runtime.GC) // The heap dumps of later tests would copy all its garbage.
	s := checked(t)
	testenv.Tracing(t, tracing.On)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	for i := range 17_000 {
		if i%17 == 0 {
			testenv.Must(s.Defer("rare", nothing))
		} else {
			testenv.Must(s.Defer(fmt.Sprint("common ", i), nothing))
		}
	}
	report := check.Finish()
	require.Len(t, report.Leaks, 2)
	assert.Equal(t, []int{16_000, 1000}, []int{report.Leaks[0].Count, report.Leaks[1].Count})
	assert.Contains(t, report.String(), "found 17,000 leaks from 2 places")
	assert.Equal(t, report, check.Finish())

	var back lifecycle.Report
	require.NoError(t, json.Unmarshal(testenv.Must(json.Marshal(report)), &back))
	assert.Equal(t, report, back)

	for range 500 {
		back.Leaks = append(back.Leaks, report.Leaks[1])
	}
	assert.Less(t, strings.Count(back.String(), "\n"), 45)
	assert.Contains(t, back.String(), "places besides")
}

func TestCheckSeesScopesWithTracingOff(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Tracing(t, tracing.Off)
	var s *lifecycle.Scope
	text := verdict(func() { s = forgetScope() })
	defer s.Close()
	assert.Contains(t, text, "1 scope left open\n    forgotten")
	assert.Contains(t, text, "TENURE_TRACE=1")
}

func TestIgnoreOptions(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Tracing(t, tracing.On)
	for _, c := range []struct {
		opt     lifecycle.CheckOption
		ignored bool
	}{
		{lifecycle.IgnoreScope("forgotten"), true}, {lifecycle.IgnoreScope("forg*"), true}, {lifecycle.IgnoreScope("forg"), false},
		{lifecycle.IgnoreScope("["), false}, {lifecycle.IgnoreFunction("leakcheck_test.forgetScope"), true},
		{lifecycle.IgnoreFunction("leakcheck_test.TestIgnoreOptions"), true}, {lifecycle.IgnoreFunction("leakcheck_test.forget"), false},
	} {
		var s *lifecycle.Scope
		text := verdict(func() { s = forgetScope(); add(s, "inner") }, c.opt)
		require.NoError(t, s.Close())
		assert.Equal(t, c.ignored, text == "", text)
	}
}

// spy is a real test whose failures are kept rather than counted.
type spy struct {
	*testing.T
	testenv.FakeT
}

func (s *spy) Helper()                           {}
func (s *spy) Name() string                      { return s.T.Name() }
func (s *spy) Cleanup(fn func())                 { s.T.Cleanup(fn) }
func (s *spy) Errorf(format string, args ...any) { s.FakeT.Errorf(format, args...) }
func (s *spy) Logf(format string, args ...any)   { s.FakeT.Logf(format, args...) }

// fromGrandchild calls fn two goroutines down.
func fromGrandchild(fn func()) {
	done := make(chan struct{})
	go func() { go func() { fn(); close(done) }() }()
	<-done
}

func TestDeferredAndLastLineStillCatchScopes(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	var leaked []*lifecycle.Scope
	leak := func() { leaked = append(leaked, forgetScope()) }
	leak() // before the tests, so none of theirs
	for name, body := range map[string]func(*spy){
		"deferred": func(t *spy) {
			defer lifecycle.AssertNoLeaks(t, lifecycle.Patience(0))
			lifecycle.NewTestScope(t)
			leak()
		},
		"last line": func(t *spy) {
			lifecycle.NewTestScope(t)
			fromGrandchild(leak)
			lifecycle.AssertNoLeaks(t, lifecycle.Patience(0))
		},
	} {
		s := new(spy)
		t.Run(name, func(t *testing.T) { s.T = t; body(s) })
		assert.Contains(t, s.End(), "found 1 leak", name)
		assert.Contains(t, s.End(), "no baseline", name)
	}
	for _, s := range leaked {
		require.NoError(t, s.Close())
	}
}

func TestParallelTestsAreBlamedOnlyForTheirOwn(t *testing.T) {
	older := checked(t)
	var guilty, innocent spy
	t.Run("group", func(t *testing.T) {
		t.Run("innocent", func(t *testing.T) {
			innocent.T = t
			lifecycle.AssertNoLeaks(&innocent, lifecycle.Patience(0))
			t.Parallel()
			assert.NoError(t, older.Child("tidy").Close())
		})
		t.Run("guilty", func(t *testing.T) {
			guilty.T = t
			lifecycle.AssertNoLeaks(&guilty, lifecycle.Patience(0))
			// It leaks while the other's check is running, and again in parallel.
			fromGrandchild(func() { older.Child("early") })
			t.Parallel()
			fromGrandchild(func() { older.Child("late") })
		})
	})
	assert.Contains(t, guilty.End(), "found 2 leaks")
	assert.Empty(t, innocent.End())
	assert.Contains(t, innocent.Logs(), "kernel layer was skipped")
}

func TestOverlappingChecksOfAnotherRunnerAreToldApart(t *testing.T) {
	older, entered, resume := checked(t).Child("older", lifecycle.OnThread()), make(chan struct{}), make(chan struct{})
	innocent := make(chan string)
	go func() { innocent <- verdict(func() { close(entered); <-resume }) }()
	testenv.Recv(t, entered)
	guilty := verdict(func() {
		testenv.Check(older.DoOnThread(func() error { older.Child("made on the thread"); return nil }))
		close(resume)
		assert.Empty(t, <-innocent)
	})
	assert.Contains(t, guilty, "made on the thread")
}

func TestTestScopeClosesBeforeTheVerdictAndItsErrorFailsTheTest(t *testing.T) {
	fake := new(testenv.FakeT)
	lifecycle.AssertNoLeaks(fake)
	testenv.Must(lifecycle.NewTestScope(fake).Defer("a", func() error { return errors.New("a failed") }))
	assert.Equal(t, "closing the test's scope: close fake/a: a failed", fake.End())
}

func TestAssertEmpty(t *testing.T) {
	s, fake := checked(t), new(testenv.FakeT)
	lifecycle.AssertEmpty(fake, s)
	assert.Empty(t, fake.End())
	add(s, "frame", lifecycle.Cost(lifecycle.Usage{Bytes: 2048}))
	lifecycle.AssertEmpty(fake, s)
	assert.Contains(t, fake.End(), "holds 1 resource, 2 KiB; largest holders: TestAssertEmpty/frame")
}

func TestDeferredCheckJudgesAfterEveryCleanup(t *testing.T) {
	defer lifecycle.AssertNoLeaks(t, lifecycle.Patience(0))
	r, s := own(lifecycle.NewTestScope(t), "v"), forgetScope()
	t.Cleanup(func() { assert.NoError(t, errors.Join(r.Use(ignore), s.Close())) })
}

func TestOlderGoroutineIsNotThisTestsButItsOwnAreUnderAnyLabel(t *testing.T) {
	older, orders, done := checked(t), make(chan string), make(chan struct{})
	defer close(orders)
	go func() {
		for name := range orders {
			older.Child(name)
			done <- struct{}{}
		}
	}()
	text := verdict(func() {
		orders <- "another's"
		<-done
		pprof.Do(t.Context(), pprof.Labels("k", "v"), func(context.Context) { fromGrandchild(func() { older.Child("relabelled") }) })
	})
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "relabelled")
}

func TestFakeClockFoolsNoCheck(t *testing.T) {
	older := checked(t)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	synctest.Test(t, func(*testing.T) { older.Child("in the bubble") })
	assert.Contains(t, check.Finish().String(), "in the bubble")
	synctest.Test(t, func(t *testing.T) { lifecycle.AssertNoLeaks(t) })
}
