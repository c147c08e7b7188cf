package vet_test

import (
	"os"
	"os/exec"
	"path/filepath"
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

func TestEachFaultyShapeIsFoundAndNoInnocentOne(t *testing.T) {
	needLibrary(t)
	analysistest.Run(t, analysistest.TestData(), vet.Analyzer,
		"./scopes", "./loops", "./loans", "./escapes", "./views", "./deadlocks", "./cmemory")
}

func TestNoFixIsOfferedWhereItCouldDoHarm(t *testing.T) {
	needLibrary(t)
	for _, result := range analysistest.Run(t, analysistest.TestData(), vet.Analyzer, "./unfixed") {
		for _, d := range result.Diagnostics {
			if len(d.SuggestedFixes) > 0 {
				t.Errorf("%v has a fix", result.Pass.Fset.Position(d.Pos))
			}
		}
	}
}
