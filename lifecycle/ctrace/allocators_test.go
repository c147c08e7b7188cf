//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// checkWithAllocator prints the reports of a clean use of the heap and of a leak.
func checkWithAllocator(args []string) {
	library := testenv.Must(plugin.Open(args[0]))
	check := lifecycle.StartCheck()
	library.Call("use_the_heap", 0)
	fmt.Print(check.Finish(), "\n--\n", testenv.Must(lifecycle.CheckGrowth(func() { library.Call("leak_array", 0) }, lifecycle.Steps(80))))
}

// allocator returns the file of a library that the C compiler knows.
func allocator(t *testing.T, name string) string {
	if runtime.GOARCH == "386" {
		t.Skip("the allocators are installed for amd64 only")
	}
	out, _ := exec.Command("cc", "-print-file-name="+name).Output()
	path := strings.TrimSpace(string(out))
	if !filepath.IsAbs(path) {
		testenv.Missing(t, name+" (Debian: libjemalloc-dev libtcmalloc-minimal4 libmimalloc2.0)")
	}
	return path
}

func assertHeapIsSaidToBeUnseen(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for report := range strings.SplitSeq(string(out), "\n--\n") {
		assert.Regexp(t, "^no leaks, but (?s:.*)note: ctrace does not see the C heap", report)
	}
}

func TestPreloadedAllocatorGivesANoteAndNoHarm(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	fixture := build(t, "fixture.cpp", "-std=c++17")
	assert.Regexp(t, "^no leaks\n--\n(?s:.*)leak_array", string(testenv.Must(testenv.Command("check", fixture).Output())))
	for _, name := range []string{"libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"} {
		t.Run(name, func(t *testing.T) {
			cmd := testenv.Command("check", fixture)
			cmd.Env = append(cmd.Env, "LD_PRELOAD="+allocator(t, name))
			assertHeapIsSaidToBeUnseen(t, cmd)
		})
	}
}

func TestLinkedAllocatorGivesANoteAndNoHarm(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Slow(t) // It links the tests twice more.
	fixture := build(t, "fixture.cpp", "-std=c++17")
	for _, name := range []string{"libjemalloc.so", "libjemalloc_pic.a"} {
		t.Run(name, func(t *testing.T) {
			program, flags := t.TempDir()+"/linked.test", "-Wl,--no-as-needed,--whole-archive "+allocator(t, name)+" -Wl,--no-whole-archive -lm -lstdc++"
			raceFlag := fmt.Sprint("-race=", race.Enabled) // The build cache then has all but the link.
			out, err := exec.Command("go", "test", "-c", raceFlag, "-vet=off", "-o", program, "-ldflags=-w -extldflags '"+flags+"'").CombinedOutput()
			require.NoError(t, err, "%s", out)
			cmd := testenv.Command("check", fixture)
			cmd.Path = program
			assertHeapIsSaidToBeUnseen(t, cmd)
		})
	}
}
