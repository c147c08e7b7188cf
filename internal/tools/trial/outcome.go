package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure/tenure/lifecycle"
)

// An outcome is what one use of tenure test has printed and saved.
type outcome struct {
	dir    string
	failed bool
	events []event
	text   string // is the output as go test -v would print it

	Packages []string // were checked to their end
	Results  []struct {
		Package, Test string
		Report        lifecycle.Report
		Known         []lifecycle.Leak
	}
}

// An event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// test runs tenure test. Tests that fail are no error, since some do so by themselves.
func (w *workspace) test(dir string, env []string, args ...string) (*outcome, error) {
	report := filepath.Join(w.scratch, "report.json")
	if err := errors.Join(os.RemoveAll(report), w.emptyTemp()); err != nil {
		return nil, err
	}
	cmd := w.command(dir, w.tenure, slices.Concat([]string{"test", "-count=1", "-vet=off", "-json", "-report", report}, args)...)
	var stderr, text bytes.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), &stderr
	stdout, failure := cmd.Output()
	o := &outcome{dir: dir, failed: failure != nil}
	for line := range bytes.Lines(stdout) {
		var e event
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("tenure test -json printed %q: %w", line, err)
		}
		o.events = append(o.events, e)
		text.WriteString(e.Output)
	}
	o.text = text.String() + stderr.String()
	saved, err := os.ReadFile(report)
	if err == nil {
		err = json.Unmarshal(saved, o)
	}
	if err != nil {
		return nil, fmt.Errorf("%stenure test saved no report: %w", o.text, errors.Join(failure, err))
	}
	return o, nil
}

// ended returns the tests that passed or failed, without their subtests.
func (o *outcome) ended() (tests []string) {
	for _, e := range o.events {
		if (e.Action == "pass" || e.Action == "fail") && strings.HasPrefix(e.Test, "Test") && !strings.Contains(e.Test, "/") {
			tests = append(tests, e.Test)
		}
	}
	return tests
}

const (
	noTest = "(no test)"
	noLine = "(no line)"
)

// blamed returns the places of the leaks that are not known, by test. A test outside the
// module's root package has its package in front.
func (o *outcome) blamed(m module) map[string][]string {
	blamed := map[string][]string{}
	for _, r := range o.Results {
		test := strings.TrimPrefix(strings.TrimPrefix(r.Package, m.path)+"/"+cmp.Or(r.Test, noTest), "/")
		for _, leak := range r.Report.Leaks {
			blamed[test] = append(blamed[test], o.place(leak))
		}
	}
	for test, places := range blamed {
		blamed[test] = distinct(places)
	}
	return blamed
}

// place returns the kind of a leak and its innermost line of Go in the module.
func (o *outcome) place(leak lifecycle.Leak) string {
	for _, f := range leak.Stack {
		if file, ok := strings.CutPrefix(f.File, o.dir+"/"); ok && strings.HasSuffix(file, ".go") {
			return fmt.Sprintf("%s %s:%d", leak.Kind, file, f.Line)
		}
	}
	return fmt.Sprint(leak.Kind, " ", noLine)
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// only returns the flag that selects these tests.
func only(tests []string) string { return "-run=^(" + strings.Join(tests, "|") + ")$" }
