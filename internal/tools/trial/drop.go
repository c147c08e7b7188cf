package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// tryDrops leaves out each release call that the tests reach, one at a time, and prints what
// the command says. Whether a call that is not caught left a leak is for the reader to judge.
func tryDrops(w *workspace, m module) error {
	dir, err := filepath.EvalSymlinks(w.cache)
	if err != nil {
		return err
	}
	dir = filepath.Join(dir, m.String()+"-switched")
	if err := w.fetch(m, dir); err != nil {
		return err
	}
	if err := addSwitches(m, dir); err != nil {
		return err
	}
	// With -o, go test links the binary only once.
	binary := "-o=" + filepath.Join(w.scratch, m.String()+".test")
	recorded, err := w.test(dir, m.dropEnv, binary, "-record")
	if err != nil {
		return err
	} else if recorded.failed {
		return fmt.Errorf("the tests fail with every call in place:\n%s", recorded.text)
	}
	for _, r := range recorded.Results {
		for _, leak := range r.Known {
			fmt.Printf("%s\tknown\t%s\t%s\n", m, r.Test, recorded.place(leak))
		}
	}
	reached, counts := testsByCall(recorded), map[string]int{}
	for _, call := range slices.Sorted(maps.Keys(reached)) {
		args := []string{binary, "-failfast", "-timeout=30s"}
		if tests := distinct(reached[call]); !slices.Contains(tests, "") {
			args = append(args, only(tests))
		}
		o, err := w.test(dir, append([]string{dropVariable + "=" + call}, m.dropEnv...), args...)
		if err != nil {
			return err
		}
		places := distinct(slices.Concat(slices.Collect(maps.Values(o.blamed(m)))...))
		verdict := verdictOn(o, places)
		counts[verdict]++
		fmt.Printf("%s\t%s\t%s\t%s\n", m, verdict, call, strings.Join(places, ", "))
	}
	fmt.Printf("%s: %d calls dropped: %v\n", m, len(reached), counts)
	return nil
}

// testsByCall returns the tests during which each call was reached. The empty name is for outside any test.
func testsByCall(o *outcome) map[string][]string {
	tests := map[string][]string{}
	for _, e := range o.events {
		if _, call, ok := strings.Cut(strings.TrimSpace(e.Output), reachedMark); ok {
			test, _, _ := strings.Cut(e.Test, "/")
			tests[call] = append(tests[call], test)
		}
	}
	return tests
}

func verdictOn(o *outcome, places []string) string {
	switch {
	case !strings.Contains(o.text, reachedMark): // Some calls are reached only by a race.
		return "not-reached"
	case slices.ContainsFunc(places, func(place string) bool { return !strings.HasSuffix(place, noLine) }):
		return "named"
	case len(places) > 0:
		return "unnamed"
	case o.failed:
		return "tests-fail"
	}
	return "silent"
}
