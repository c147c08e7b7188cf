package lifecycle

import (
	"fmt"
	"os"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// TestingT is the part of *testing.T and *testing.B that the checks use.
type TestingT interface {
	Helper()
	Name() string
	Cleanup(func())
	Errorf(string, ...any)
	Logf(string, ...any)
}

// AssertNoLeaks fails the test if it leaks. Call it first in the test: it
// judges when the test ends, after its defers and its cleanups.
//
// The scope layer finds the scopes and arenas that the test left open, and the
// entries that it left in older scopes. The kernel layer finds descriptors,
// mappings, processes and shared memory that no scope owns, those of a C library
// included. With package ctrace it also finds C blocks that nothing points to, C
// threads that were never joined, and cgo handles. [LeakKind] lists all the kinds,
// and [Also] and [IgnoreKind] choose among them. What is worth knowing but is no
// failure, and whatever could not be checked, goes to the test's log.
//
// On macOS the kernel layer finds only descriptors and children, and on Windows only
// the handles of files, pipes, sockets, sections, processes and jobs. A test that
// fails says so, and one that passes does not.
//
// Deferred, or called last, it still finds the test's open scopes, but the
// kernel layer has no earlier baseline to compare with. In a parallel test the
// scope layer follows the test's goroutines by a pprof label, and the kernel
// layer is skipped; [VerifyTestMain] covers what that misses.
func AssertNoLeaks(t TestingT, opts ...CheckOption) {
	t.Helper()
	test := origin.Identify(t)
	config := newCheckConfig(opts)
	if err := config.Supported(); err != nil {
		t.Errorf("AssertNoLeaks: %v", err)
	}
	check := leakcheck.StartForTest(config, test)
	test.CleanupLast(t, func() {
		t.Helper()
		defer test.End()
		defer check.Finish() // It must end even if a release panics.
		closeTestScopes(t)
		logOrFail(t, publicReport(check.Finish()))
	})
}

// logOrFail fails the test with a report of leaks, or logs the notes of a clean one.
func logOrFail(t TestingT, r Report) {
	t.Helper()
	if !r.Clean() {
		t.Errorf("%s", r)
		return
	}
	for _, note := range r.Notes {
		t.Logf("leak check: %s", note)
	}
}

// AssertEmpty fails the test if owner, a scope or an arena, holds anything
// right now.
func AssertEmpty(t TestingT, owner interface{ Usage() Usage }) {
	t.Helper()
	if owner == nil {
		t.Errorf("AssertEmpty was given nil; pass a scope or an arena")
		return
	}
	u := owner.Usage()
	if s, ok := owner.(*Scope); ok && u != (Usage{}) {
		t.Errorf("scope %s is not empty: it holds %s%s", s.Path(), u, s.inner().largestHolders(units.Resources))
	} else if u != (Usage{}) {
		t.Errorf("%T is not empty: it holds %s", owner, u)
	}
}

// VerifyTestMain runs the tests, then reports every leak that no test was
// blamed for, such as the descriptors of parallel tests. It exits the process,
// with the tests' own code, or with 1 if they passed but something leaked.
//
//	func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }
func VerifyTestMain(m interface{ Run() int }, opts ...CheckOption) {
	config := newCheckConfig(opts)
	check := leakcheck.StartForMain(config)
	code := m.Run()
	if err := config.Supported(); err != nil {
		fmt.Fprintf(os.Stderr, "lifecycle: VerifyTestMain: %v\n", err)
		code = max(code, 1)
	}
	if r := publicReport(check.Finish()); !r.Clean() {
		fmt.Fprintf(os.Stderr, "lifecycle: after all tests had ended, %s\n", r)
		code = max(code, 1)
	}
	os.Exit(code)
}
