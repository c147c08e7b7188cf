package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/agent/known"
	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/units"
)

// A T is a *testing.T.
type T interface {
	origin.Runner
	Output() io.Writer
	Fail()
	Failed() bool
	Skipped() bool
}

// A Result is the verdict on one test, or with no Test, on what no test could be blamed for.
type Result struct {
	Package string           `json:"package"`
	Test    string           `json:"test,omitempty"`
	Report  Report           `json:"report"`
	Known   []leakcheck.Leak `json:"known,omitempty"`

	// Partial says that the test failed or skipped, or with no Test, that flags left tests out. So there
	// may be leaks that the run did not come to.
	Partial bool `json:"partial,omitempty"`
	// Misuse says that the test binary was given a flag that it does not have.
	Misuse bool `json:"misuse,omitempty"`
}

// Tests checks the tests of one package.
type Tests struct {
	settings Settings
	pkg      string
	known    known.Leaks

	// Both of these end with the process, after TestMain has cleared up. What TestMain made before
	// the tests is a leak only if it outlives the process.
	lasting, duringTests *leakcheck.Check
	ran                  atomic.Bool

	saving sync.Mutex
}

// StartTests is called while a test binary initialises.
func StartTests(settings string) *Tests {
	ts := &Tests{settings: start(settings)}
	if info, ok := debug.ReadBuildInfo(); ok {
		ts.pkg = strings.TrimSuffix(info.Path, ".test")
	}
	if ts.settings.Known != "" {
		var err error
		if ts.known, err = known.Read(ts.settings.Known); err != nil {
			giveUp(err)
		}
	}
	ts.lasting = leakcheck.StartForMain(ts.configForMain(true))
	return ts
}

func (ts *Tests) configFor(test string) leakcheck.Config {
	config := ts.settings.Config
	if ts.settings.Recording { // What has been mended may take a moment to go.
		return config
	}
	config.Forgives = func(leaks []leakcheck.Leak) bool {
		fresh, _ := ts.known.Split(ts.pkg, test, leaks)
		return len(fresh) == 0
	}
	return config
}

func (ts *Tests) configForMain(lasting bool) leakcheck.Config {
	config := ts.configFor("")
	others := slices.DeleteFunc(leakcheck.Kinds(), func(k leakcheck.Kind) bool { return slices.Contains(leakcheck.Lasting, k) == lasting })
	config.Without = slices.Concat(config.Without, others)
	return config
}

// Begin is called before the first test, once package testing has opened its own files.
func (ts *Tests) Begin() {
	os.Getenv(Variable) // From now on go test notes the variables that a result depends on.
	if ts.duringTests == nil {
		ts.duringTests = leakcheck.StartForMain(ts.configForMain(false))
	}
	ts.ran.Store(false)
}

// End is called after the last test.
func (ts *Tests) End() { ts.ran.Store(true) }

// BeginTest is called on the goroutine of each test. A subtest has no check of its own, since
// it may open something for its parent to close.
func (ts *Tests) BeginTest(t T, isSubtest bool) {
	if isSubtest {
		origin.EnterSubtest(t.Name())
		return
	}
	test := origin.Identify(t)
	test.MarkAsCommands()
	check := leakcheck.StartForTest(ts.configFor(t.Name()), test)
	test.CleanupLast(t, func() {
		defer test.End()
		r := ts.judge(Result{Test: t.Name(), Partial: t.Failed() || t.Skipped()}, check.Finish())
		if len(r.Leaks)+len(r.Notes) > 0 {
			fmt.Fprintln(t.Output(), "tenure:", textOf(r))
		}
		if len(r.Leaks) > 0 {
			t.Fail()
		}
	})
}

// Exit is called when the process is about to end, and reports whether it must fail. It checks
// nothing if a test has cut the run short.
func (ts *Tests) Exit() (leaked bool) {
	if ts.duringTests == nil && tracing.TestFlag("list") == "" {
		fmt.Fprintln(os.Stderr, "tenure: no test has run in this process, so nothing was checked")
	}
	if !ts.ran.Load() {
		return false
	}
	during, lasting := ts.duringTests.Finish(), ts.lasting.Finish()
	notes := append(during.Notes, slices.DeleteFunc(lasting.Notes, func(n string) bool { return slices.Contains(during.Notes, n) })...)
	r := ts.judge(Result{Partial: isFiltered()}, leakcheck.Report{Leaks: append(during.Leaks, lasting.Leaks...), Notes: notes})
	verbose := slices.ContainsFunc(os.Args, func(arg string) bool { return arg == "-test.v=true" || arg == "-test.v=test2json" })
	if len(r.Leaks) > 0 || len(r.Notes) > 0 && (verbose || tracing.Benchmarking()) {
		fmt.Fprintln(os.Stderr, "tenure: after the last test,", textOf(r))
	}
	return len(r.Leaks) > 0
}

// isFiltered reports whether flags have left tests out.
func isFiltered() bool {
	return tracing.TestFlag("run") != "" || tracing.TestFlag("skip") != "" || slices.Contains(os.Args, "-test.short=true") || slices.Contains(os.Args, "-test.failfast=true")
}

// Misused is called if the flags cannot be parsed.
func (ts *Tests) Misused() { ts.save(Result{Misuse: true}) }

// judge saves a result, and returns what the user is to be told.
func (ts *Tests) judge(result Result, r leakcheck.Report) leakcheck.Report {
	if ts.settings.Recording {
		r.Leaks, result.Known = nil, r.Leaks
	} else {
		r.Leaks, result.Known = ts.known.Split(ts.pkg, result.Test, r.Leaks)
	}
	result.Report = Report{Version, r}
	if len(r.Leaks)+len(r.Notes)+len(result.Known) > 0 || result.Partial || result.Test == "" {
		ts.save(result)
	}
	if len(result.Known) > 0 {
		r.Notes = append(slices.Clip(r.Notes), "known leaks remain at "+units.Count(int64(len(result.Known)), "place"))
	}
	return r
}

// save opens its file each time, so that no test finds a descriptor that is not its own.
func (ts *Tests) save(result Result) {
	if ts.settings.Results == "" {
		return
	}
	result.Package = ts.pkg
	ts.saving.Lock()
	defer ts.saving.Unlock()
	f, err := os.OpenFile(filepath.Join(ts.settings.Results, fmt.Sprint(os.Getpid())), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		err = errors.Join(json.NewEncoder(f).Encode(result), f.Close())
	}
	if err != nil {
		giveUp(fmt.Errorf("a result could not be saved: %w", err))
	}
}
