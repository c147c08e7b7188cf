package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/agent"
	"github.com/tenure/tenure/internal/agent/known"
	"github.com/tenure/tenure/internal/units"
)

// conclude acts on what the test binaries have left in a directory, if there is one.
func (t *testRun) conclude(dir string, passed bool) error {
	if dir == "" {
		return nil
	}
	results, err := readResults(dir)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(results, func(r agent.Result) bool { return r.Misuse }):
		return misusef("a flag is neither Tenure's, nor go test's, nor the tests' own; see tenure test -h")
	case passed && len(results) == 0 && t.hasWrapper():
		return misusef("nothing was checked; the program of -exec must pass the environment on, as sudo -E does, and share this file system")
	case t.report != "":
		err = saveReport(t.report, results)
	}
	if t.record {
		err = cmp.Or(err, t.recordKnown(results))
	}
	return err
}

func readResults(dir string) (results []agent.Result, _ error) {
	files, err := os.ReadDir(dir)
	for _, f := range files {
		text, err := os.ReadFile(filepath.Join(dir, f.Name()))
		for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
			var r agent.Result
			err = decoder.Decode(&r)
			results = append(results, r)
		}
		if err != nil {
			return nil, fmt.Errorf("the results of a package cannot be read, so nothing was saved: %w", err)
		}
	}
	slices.SortStableFunc(results, func(a, b agent.Result) int { return cmp.Compare(a.Package, b.Package) })
	return results, err
}

// A savedReport is the JSON of -report.
type savedReport struct {
	Version int `json:"version"`
	// Packages are those that were checked to their end.
	Packages []string       `json:"packages"`
	Results  []agent.Result `json:"results"`
}

func saveReport(file string, results []agent.Result) error {
	saved := savedReport{agent.Version, append([]string{}, finishedPackages(results)...), []agent.Result{}}
	for _, r := range results {
		if len(r.Report.Leaks)+len(r.Report.Notes)+len(r.Known) > 0 {
			saved.Results = append(saved.Results, r)
		}
	}
	return agent.SaveJSON(file, saved)
}

func finishedPackages(results []agent.Result) (packages []string) {
	for _, r := range results {
		if r.Test == "" {
			packages = append(packages, r.Package)
		}
	}
	return packages
}

// recordKnown adds what has been found to the file. It drops a leak only if its test has run in full without it.
func (t *testRun) recordKnown(results []agent.Result) error {
	if len(results) == 0 {
		say("no test has run, so nothing was recorded")
		return nil
	}
	leaks, finished, partial := known.Leaks{}, finishedPackages(results), map[[2]string]bool{}
	for _, r := range results {
		partial[[2]string{r.Package, r.Test}] = partial[[2]string{r.Package, r.Test}] || r.Partial
	}
	leaks.Add(t.known)
	maps.DeleteFunc(leaks, func(key known.Key, _ int) bool {
		hasRun := !strings.HasPrefix(key.Test, "Benchmark") || t.value("bench") == "."
		return hasRun && slices.Contains(finished, key.Package) && !partial[[2]string{key.Package, key.Test}] && !partial[[2]string{key.Package, ""}]
	})
	for _, r := range results {
		leaks.Add(known.Of(r.Package, r.Test, r.Known))
	}
	if err := replaceFile(t.knownFile, leaks.Encode()); err != nil {
		return fmt.Errorf("the known leaks could not be saved: %w", err)
	}
	say(fmt.Sprintf("%s now has %s", t.knownFile, units.Count(int64(len(leaks)), "known leak")))
	return nil
}

// replaceFile leaves the old text in place if it fails.
func replaceFile(file string, text []byte) error {
	mode := os.FileMode(0o666)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode()
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return err
		}
	}
	draft := fmt.Sprint(file, ".", os.Getpid())
	err := os.WriteFile(draft, text, mode)
	if err == nil {
		err = os.Rename(draft, file)
	}
	if err != nil {
		_ = os.Remove(draft) // It may never have been made.
	}
	return err
}
