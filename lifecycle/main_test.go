package lifecycle_test

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func init() { runtime.LockOSThread() } // for the role that serves the main thread

var roles = map[string]func([]string){}

// Every test here runs in two modes: traced, and as the library ships. A leak check has
// each entry recorded, which a program does not, so the second mode does without.
var asShipped = !tracing.Recording()

func TestMain(m *testing.M) {
	testenv.Play(roles)
	testenv.ShareSettings()
	if asShipped {
		os.Exit(m.Run())
	}
	lifecycle.VerifyTestMain(m)
}

func TestEverythingHoldsAsShipped(t *testing.T) {
	if asShipped {
		t.Skip("this run is the one as shipped")
	}
	t.Parallel() // It runs beside the tests that only wait.
	noLeaks(t)
	testenv.Native(t)
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return !slices.Contains([]string{"-test.short", "-test.timeout", "-test.gocoverdir"}, name)
	})
	cmd := exec.Command(testenv.Must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), "TENURE_TRACE=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func noLeaks(t *testing.T) {
	if asShipped {
		require.False(t, tracing.Recording())
	} else {
		lifecycle.AssertNoLeaks(t)
	}
}

// checked begins a test: it checks for leaks, and returns the test's scope.
func checked(t *testing.T) *lifecycle.Scope {
	noLeaks(t)
	return lifecycle.NewTestScope(t)
}

// A journal records the order of events.
type journal struct {
	mu     sync.Mutex
	events []string
}

func (j *journal) note(event string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events)
}

func (j *journal) String() string { return strings.Join(j.read(), " ") }

// add adds an entry whose release notes its name.
func (j *journal) add(s *lifecycle.Scope, name string, opts ...lifecycle.OwnOption) lifecycle.Handle {
	return j.addThen(s, name, nothing, opts...)
}

// addThen adds an entry whose release calls fn, and then notes its name.
func (j *journal) addThen(s *lifecycle.Scope, name string, fn func() error, opts ...lifecycle.OwnOption) lifecycle.Handle {
	return testenv.Must(s.Defer(name, func() error {
		defer j.note(name)
		return fn()
	}, opts...))
}

func (j *journal) own(s *lifecycle.Scope, name string, opts ...lifecycle.OwnOption) *lifecycle.Ref[string] {
	return testenv.Must(lifecycle.Own(s, name, name, j.release, opts...))
}

func (j *journal) release(name string) error {
	j.note(name)
	return nil
}

func nothing() error { return nil }

func ignore[T any](T) error { return nil }

func errorOf[T any](_ T, err error) error { return err }

// A stage holds a function at the moment that a test wants.
type stage struct{ entered, resume chan struct{} }

func newStage() stage { return stage{make(chan struct{}), make(chan struct{})} }

func (s stage) hold() error {
	close(s.entered)
	<-s.resume
	return nil
}

// awaitBlocked waits until n goroutines are parked inside a Close.
func awaitBlocked(t *testing.T, n int) {
	t.Helper()
	testenv.Until(t, "Close blocks", func() bool {
		return strings.Count(string(goroutine.Traceback(true)), "lifecycle.(*closer).await(") >= n
	})
}

func succeeds(t *testing.T, results ...<-chan error) {
	t.Helper()
	for _, c := range results {
		require.NoError(t, testenv.Recv(t, c))
	}
}
