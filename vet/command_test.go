package vet_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// workspace copies an input to a module of its own, beside the library.
func workspace(t *testing.T, input string) string {
	t.Helper()
	dir := t.TempDir()
	library, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", input))); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(dir, "go.mod"), "module example.test/copy\ngo 1.25.0\n")
	write(t, filepath.Join(dir, "go.work"), fmt.Sprintf("go 1.25.0\nuse .\nuse %q\n", library))
	return dir
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFixesEditTheUsersFilesAndSatisfyGoVet(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the command")
	}
	needLibrary(t)
	tool := filepath.Join(t.TempDir(), "tenurevet")
	run(t, ".", "go", "build", "-o", tool, "./cmd/tenurevet")
	dir := workspace(t, "fixes")

	before := exec.Command("go", "vet", "-vettool="+tool, ".")
	before.Dir = dir
	if output, err := before.CombinedOutput(); err == nil || !bytes.Contains(output, []byte("freed.go:12:10: the result of C.CString")) {
		t.Errorf("go vet did not fail at the user's line: %v\n%s", err, output)
	}

	run(t, dir, tool, "-fix", ".")
	goldens, _ := filepath.Glob(filepath.Join(dir, "*.golden"))
	if len(goldens) == 0 {
		t.Fatal("there are no golden files")
	}
	for _, golden := range goldens {
		want, _ := os.ReadFile(golden)
		got, err := os.ReadFile(strings.TrimSuffix(golden, ".golden"))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("the result differs from %s: %v\n%s", filepath.Base(golden), err, got)
		}
	}
	run(t, dir, "go", "vet", "-vettool="+tool, ".")
}
