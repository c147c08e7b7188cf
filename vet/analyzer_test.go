package vet_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/tenure/tenure/vet"
)

// run runs a command in dir, and fails the test if the command fails.
func run(t *testing.T, dir, name string, args ...string) {
	t.Helper()
	command := exec.Command(name, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// needLibrary fetches what the inputs need, since analysistest works offline. They
// reach the library in this checkout through testdata/go.work.
func needLibrary(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(filepath.Join("testdata", "go.work")); err != nil {
		t.Skip("the inputs are only in a checkout of the repository")
	}
	run(t, "testdata", "go", "list", "-deps", "./...")
}

var results []*analysistest.Result

// analysed runs the analyser on all the inputs together, and only once, since that loads the library from source.
func analysed(t *testing.T) []*analysistest.Result {
	t.Helper()
	if results == nil {
		needLibrary(t)
		results = analysistest.Run(t, analysistest.TestData(), vet.Analyzer, inputs...)
	}
	return results
}

var inputs = []string{"./scopes", "./loops", "./loans", "./escapes", "./views", "./deadlocks", "./cmemory", "./unfixed"}

// Each line of an input says what it wants found, and analysistest fails the test on any difference.
func TestEachFaultyShapeIsFoundAndNoInnocentOne(t *testing.T) {
	if n := len(analysed(t)); n != len(inputs) {
		t.Errorf("%d of %d inputs were analysed", n, len(inputs))
	}
}

func TestNoFixIsOfferedWhereItCouldDoHarm(t *testing.T) {
	all := analysed(t)
	unfixed := all[slices.IndexFunc(all, func(r *analysistest.Result) bool { return r.Pass.Pkg.Name() == "unfixed" })]
	for _, d := range unfixed.Diagnostics {
		if len(d.SuggestedFixes) > 0 {
			t.Errorf("%v has a fix", unfixed.Pass.Fset.Position(d.Pos))
		}
	}
}
