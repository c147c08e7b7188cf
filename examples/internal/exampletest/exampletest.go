// Package exampletest holds what the tests of the examples have in common.
package exampletest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

// Main is the whole of a TestMain.
func Main(m *testing.M) {
	worker.Main()
	// The race detector would make every child sleep for a second as it exits.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	lifecycle.VerifyTestMain(m)
}

// Begin is the first line of a test that starts this binary again.
func Begin(t *testing.T) {
	t.Helper()
	skipIfEmulated(t)
	lifecycle.AssertNoLeaks(t)
}

func skipIfEmulated(t *testing.T) {
	t.Helper()
	if os.Getenv("TENURE_TEST_EMULATED") != "" {
		t.Skip("qemu-user cannot run this test")
	}
}

// Need skips the test if a program is missing, and names the Debian package that
// has it. Under CI=true it fails the test instead.
func Need(t *testing.T, program, debianPackage string) {
	t.Helper()
	if _, err := exec.LookPath(program); err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("this test needs %s (Debian: %s)", program, debianPackage)
}

// Alone runs the calling top-level test again in a process of its own. It returns
// true in that process, and false in this one once that has passed.
func Alone(t *testing.T) bool {
	t.Helper()
	const variable = "EXAMPLE_TEST_ALONE"
	if os.Getenv(variable) == t.Name() {
		return true
	}
	skipIfEmulated(t)
	cmd := exec.Command(Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in a process of its own: %v\n%s", err, out)
	}
	return false
}

// Must returns v, and panics on an error. It is for set-up.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
