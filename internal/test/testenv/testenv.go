// Package testenv holds what the tests of several packages have in common.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/tracing"
)

// Hang is how long a test waits for an event before it calls that a hang.
const Hang = 60 * time.Second

// Recv returns the next value from c, and fails the test if none comes.
func Recv[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	timer := time.NewTimer(Hang)
	defer timer.Stop()
	select {
	case v := <-c:
		return v
	case <-timer.C:
		t.Fatal("timed out waiting for an event")
		panic("unreachable")
	}
}

// Go runs fn on a new goroutine, and delivers its result.
func Go(fn func() error) <-chan error {
	c := make(chan error, 1)
	go func() { c <- fn() }()
	return c
}

// Until waits for a state that sends no event, such as another process's.
func Until(t testing.TB, what string, reached func() bool) {
	t.Helper()
	deadline := time.Now().Add(Hang)
	for pause := 50 * time.Microsecond; !reached(); pause = min(2*pause, 10*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Missing skips a test for want of something, and says what to install. Under
// CI=true it fails the test instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Emulated reports whether the tests run under qemu-user, which cannot start
// this binary again, and whose /proc describes the emulator.
func Emulated() bool { return os.Getenv("TENURE_TEST_EMULATED") != "" }

// Native skips a test that qemu-user cannot run.
func Native(t testing.TB) {
	t.Helper()
	if Emulated() {
		t.Skip("qemu-user cannot run this test")
	}
}

// Slow leaves a test that takes seconds to the full run.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes too long for -short")
	}
}

// Rounds returns n, or a tenth of it under -short.
func Rounds(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

// Tracing sets the tracing mode for the length of a serial test.
func Tracing(t testing.TB, mode tracing.Mode) {
	old := tracing.Set(mode)
	t.Cleanup(func() { tracing.Set(old) })
}

const roleVar = "TENURE_TEST_ROLE"

// Play runs the role that Command gave this process, and exits. If there is
// none it returns. Call it first in TestMain.
func Play(roles map[string]func(args []string)) {
	if name := os.Getenv(roleVar); name != "" {
		roles[name](os.Args[1:])
		os.Exit(0)
	}
}

// Command returns a command in which the test binary plays a role.
func Command(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(Must(os.Executable()), args...)
	cmd.Env = append(childEnv(), roleVar+"="+role)
	return cmd
}

// childSettings stop the race detector from sleeping for a second at exit, and
// have the child's coverage counted.
func childSettings() []string {
	env := []string{"GORACE=atexit_sleep_ms=0"}
	for _, arg := range os.Args {
		if dir, ok := strings.CutPrefix(arg, "-test.gocoverdir="); ok {
			env = append(env, "GOCOVERDIR="+dir)
		}
	}
	return env
}

func childEnv() []string { return append(os.Environ(), childSettings()...) }

// ShareSettings is for the TestMain of a package whose code starts the test
// binary again by itself.
func ShareSettings() {
	for _, setting := range childSettings() {
		name, value, _ := strings.Cut(setting, "=")
		Check(os.Setenv(name, value))
	}
}

const aloneVar = "TENURE_TEST_ALONE"

var runtimeStarved = regexp.MustCompile(`fatal error: runtime: (out of|cannot allocate) memory`)

// Alone runs the calling test again in a process of its own, for a test that
// changes limits or mounts. It returns true in that process, and false in this
// one once that has passed. prepare, if not nil, adjusts the command.
func Alone(t *testing.T, prepare func(*exec.Cmd)) bool {
	t.Helper()
	if os.Getenv(aloneVar) == t.Name() {
		return true
	}
	Native(t)
	args := []string{"-test.v", fmt.Sprint("-test.short=", testing.Short()), "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"}
	for _, arg := range os.Args {
		if strings.HasPrefix(arg, "-test.gocoverdir=") {
			args = append(args, arg)
		}
	}
	var cmd *exec.Cmd
	var out []byte
	var err error
	// The runtime dies if it happens to need a mapping of its own while a test has taken them all.
	// That says nothing of the library, unless it happens every time.
	for tries := 0; tries == 0 || tries < 4 && runtimeStarved.Match(out); tries++ {
		cmd = exec.Command(Must(os.Executable()), args...)
		cmd.Env = append(childEnv(), aloneVar+"="+t.Name())
		if prepare != nil {
			prepare(cmd)
		}
		out, err = cmd.CombinedOutput()
	}
	switch {
	case err != nil && cmd.Process == nil:
		Missing(t, fmt.Sprintf("the right to make namespaces (%v)", err))
	case err == nil && strings.Contains(string(out), "--- SKIP: "+t.Name()):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("in a process of its own: %v\n%s", err, out)
	}
	return false
}

// OpenRaw opens a file for reading, and returns its bare descriptor, or on Windows its handle.
func OpenRaw(path string) int {
	return int(Must(syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0))) //nolint:unconvert,nolintlint // It is a Handle on Windows.
}

// Must returns v, and panics on an error. It is for roles and set-up.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check panics on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// FakeT is a lifecycle.TestingT that keeps what it is told.
type FakeT struct {
	mu       sync.Mutex
	cleanups []func()
	errors   []string
	logs     []string
}

// Helper does nothing.
func (*FakeT) Helper() {}

// Name returns "fake".
func (*FakeT) Name() string { return "fake" }

// Cleanup registers fn for End.
func (f *FakeT) Cleanup(fn func()) { f.cleanups = append(f.cleanups, fn) }

// Errorf records a failure.
func (f *FakeT) Errorf(format string, args ...any) { f.record(&f.errors, format, args) }

// Logf records a remark.
func (f *FakeT) Logf(format string, args ...any) { f.record(&f.logs, format, args) }

func (f *FakeT) record(list *[]string, format string, args []any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, fmt.Sprintf(format, args...))
}

// End runs the cleanups, newest first, and returns the failures.
func (f *FakeT) End() string {
	cleanups := f.cleanups
	f.cleanups = nil
	for _, fn := range slices.Backward(cleanups) {
		fn()
	}
	return strings.Join(f.errors, "\n")
}

// Logs returns the remarks.
func (f *FakeT) Logs() string { return strings.Join(f.logs, "\n") }

// Python returns a command that runs a script with NumPy at hand.
func Python(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	if pythonPath() == "" && Wine {
		t.Skip("there is no NumPy under Wine")
	}
	if pythonPath() == "" {
		Missing(t, "Python with NumPy (Debian: python3-numpy)")
	}
	return exec.Command(pythonPath(), append([]string{"-c", script}, args...)...)
}

var pythonPath = sync.OnceValue(func() string {
	for _, path := range []string{"/usr/bin/python3", "python3", "python"} {
		if exec.Command(path, "-c", "import numpy").Run() == nil {
			return path
		}
	}
	return ""
})
