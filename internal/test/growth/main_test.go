//go:build cgo && linux && !tenure_posix && !asan && !msan

package growth

import (
	"fmt"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
	"github.com/tenure/tenure/shm/worker"
)

// The library's blocks are lost on purpose, and nothing can free them.
var onPurpose = lifecycle.IgnoreKind(lifecycle.LeakCHeap)

func TestMain(m *testing.M) {
	worker.Main()
	testenv.ShareSettings()
	lifecycle.VerifyTestMain(m, onPurpose)
}

// checked begins a test: it checks for leaks, and returns the test's scope.
func checked(t *testing.T) *lifecycle.Scope {
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t, onPurpose)
	return lifecycle.NewTestScope(t)
}

func buildEngine(t *testing.T) (path string) {
	path = t.TempDir() + "/libengine.so"
	args := []string{"-shared", "-fPIC", "-O0", "-w", "-o", path, "testdata/engine.c"}
	if runtime.GOARCH == "386" {
		args = append(args, "-m32")
	}
	if out, err := exec.Command("cc", args...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("a C compiler (Debian: gcc): %v %s", err, out))
	}
	return path
}

func loadEngine(t *testing.T) plugin.Library {
	s := checked(t)
	library := testenv.Must(plugin.Open(buildEngine(t)))
	testenv.Must(s.Add("library", library))
	return library
}

// needsSearch skips a test where ctrace cannot tell what is reachable.
func needsSearch(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("ctrace does not search the heap on", runtime.GOARCH)
	}
}

// measure numbers the steps from one.
func measure(step func(n int), opts ...lifecycle.CheckOption) lifecycle.Report {
	n := 0
	return testenv.Must(lifecycle.CheckGrowth(func() { n++; step(n) }, opts...))
}

func only(t *testing.T, r lifecycle.Report, kind lifecycle.LeakKind) lifecycle.Leak {
	t.Helper()
	require.Len(t, r.Leaks, 1, r.String())
	require.Equal(t, kind, r.Leaks[0].Kind, r.String())
	return r.Leaks[0]
}
