//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
)

func TestMain(m *testing.M) {
	testenv.Play(map[string]func([]string){
		"check": checkWithAllocator, "changes": profileAmidChanges, "stacks": profileManyStacks, "profile": printProfileError,
	})
	lifecycle.VerifyTestMain(m, besideFixture...)
}

func build(t testing.TB, source string, flags ...string) string {
	compiler, library := map[string]string{".c": "cc", ".cpp": "c++"}[filepath.Ext(source)], t.TempDir()+"/libfixture.so"
	args := append([]string{"-shared", "-fPIC", "-O0", "-w", "-pthread", "-o", library, "testdata/" + source}, flags...)
	if runtime.GOARCH == "386" {
		args = append(args, "-m32")
	}
	if out, err := exec.Command(compiler, args...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("C and C++ compilers (Debian: gcc g++): %v %s", err, out))
	}
	return library
}

// besideFixture leaves out the blocks that the fixtures lose on purpose.
var besideFixture = []lifecycle.CheckOption{
	lifecycle.IgnoreFunction("C.call"), lifecycle.IgnoreFunction("C.call_with"), lifecycle.IgnoreKind(lifecycle.LeakCollected),
}

func checkBesideFixture(t *testing.T) { lifecycle.AssertNoLeaks(t, besideFixture...) }

func load(t *testing.T, source string, flags ...string) plugin.Library {
	checkBesideFixture(t)
	library := testenv.Must(plugin.Open(build(t, source, flags...)))
	testenv.Must(lifecycle.NewTestScope(t).Add("library", library))
	return library
}

// functions lists the C part of a stack.
func functions(leak lifecycle.Leak) string {
	var names []string
	for _, f := range leak.Stack {
		if f.File == "" {
			names = append(names, f.Function)
		}
	}
	return strings.Join(names, " < ")
}

func onlyGrowth(t *testing.T, step func()) lifecycle.Leak {
	t.Helper()
	report := testenv.Must(lifecycle.CheckGrowth(step, lifecycle.Steps(80)))
	require.Len(t, report.Leaks, 1, report)
	return report.Leaks[0]
}

func TestOneSmallBlockAStepIsFoundForEveryAllocator(t *testing.T) {
	library := load(t, "fixture.c")
	calls := []string{"malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "valloc", "malloc < strdup", "posix_memalign"}
	const together = 3 // Where there is no search, more would be summed as the parts of one object.
	for first := 0; first < len(calls); first += together {
		report := testenv.Must(lifecycle.CheckGrowth(func() {
			for i := range together {
				library.Call("leak_block", first+i)
			}
		}, lifecycle.Steps(80)))
		var found []string
		for _, leak := range report.Leaks {
			call, ok := strings.CutSuffix(functions(leak), " < hidden_allocator < leak_block < C.call")
			assert.Equal(t, []any{true, lifecycle.LeakCHeap, 1.0, 24.0}, []any{ok, leak.Kind, leak.PerStep, leak.BytesPerStep}, report)
			found = append(found, call)
		}
		assert.ElementsMatch(t, calls[first:first+together], found)
	}
	assert.Contains(t, functions(onlyGrowth(t, func() { library.Call("leak_in_thread", 0) })), "hidden_allocator < in_thread")

	fake := new(testenv.FakeT)
	lifecycle.AssertNoGrowth(fake, func() { library.Call("leak_block", 0) }, lifecycle.Steps(8))
	assert.Regexp(t, `each step adds 1 C heap block not freed \(24 B\)\n +made by: malloc\n +hidden_allocator \(libfixture.so\+0x`, fake.End())
	lifecycle.AssertNoGrowth(t, func() { library.Call("leak_block", 0) }, lifecycle.Steps(8), lifecycle.IgnoreFunction("leak_block"))
}

func TestBoundedCacheAndChurnAreNoLeak(t *testing.T) {
	library := load(t, "fixture.c")
	lifecycle.AssertNoGrowth(t, func() { library.Call("fill_cache", 1024); library.Call("churn", 0) })
	for range 4000 {
		library.Call("fill_cache", 2000)
	}
	lifecycle.AssertNoGrowth(t, func() { library.Call("fill_cache", 2000) }, lifecycle.Steps(80))
}

func TestCPlusPlusNamesAreReadable(t *testing.T) {
	library := load(t, "fixture.cpp", "-std=c++17")
	sizeType := map[int]string{32: "unsigned int", 64: "unsigned long"}[strconv.IntSize]
	assert.Contains(t, functions(onlyGrowth(t, func() { library.Call("leak_object", 0) })),
		"operator new("+sizeType+", std::align_val_t) < physics::World::spawn(int) < leak_object")
}

func TestLibraryThatHasBeenUnloadedIsStillNamed(t *testing.T) {
	checkBesideFixture(t)
	path := build(t, "fixture.c")
	leak := onlyGrowth(t, func() {
		library := testenv.Must(plugin.Open(path))
		library.Call("leak_block", 0)
		testenv.Check(library.Close())
	})
	assert.Equal(t, []any{"hidden_allocator", path, 1.0}, []any{leak.Stack[1].Function, leak.Stack[1].Library, leak.PerStep})
}

func TestStrippedFunctionIsAnOffsetThatAddr2lineKnows(t *testing.T) {
	library := load(t, "fixture.c", "-s")
	frame := onlyGrowth(t, func() { library.Call("leak_block", 0) }).Stack[1]
	assert.Equal(t, fmt.Sprintf("%s+%#x", frame.Library, frame.Offset), frame.String())
	out := testenv.Must(exec.Command("addr2line", "-f", "-e", build(t, "fixture.c"), fmt.Sprintf("%#x", frame.Offset)).Output())
	assert.Contains(t, string(out), "hidden_allocator")
}

func leaks(work func()) []lifecycle.Leak {
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	work()
	return check.Finish().Leaks
}

func TestEveryWayToADescriptorHasItsStack(t *testing.T) {
	library := load(t, "fixture.c")
	for kind, call := range []string{
		"open", "fopen", "socket", "pipe", "dup", "mkstemp", "shm_open", "socketpair", "fcntl", "eventfd", "epoll_create1", "opendir",
	} {
		found := leaks(func() { library.Call("leak_descriptor", kind) })
		library.Call("close_descriptors", 0)
		require.Len(t, found, 1, call)
		assert.Equal(t, call+" < leak_descriptor < C.call", functions(found[0]))
	}

	var f *os.File
	found := leaks(func() {
		library.Call("leak_descriptor", 0)
		library.Call("close_descriptors", 0)
		f = testenv.Must(os.Open(os.DevNull))
	})
	require.NoError(t, f.Close())
	assert.Empty(t, functions(found[0]), "C is not blamed for Go's use of the same number")
}

func TestMappingsHaveTheirStackEvenIfPrivate(t *testing.T) {
	library := load(t, "fixture.c")
	for shared, name := range []string{"private anonymous memory", "shared anonymous memory"} {
		found := leaks(func() { library.Call("leak_mapping", shared) })
		library.Call("unmap", 0)
		require.Len(t, found, 1)
		assert.Equal(t, []any{"mremap < leak_mapping < C.call", []string{name}, int64(2 * os.Getpagesize())},
			[]any{functions(found[0]), found[0].Names, found[0].Usage.Bytes})
		assert.Empty(t, leaks(func() { library.Call("leak_mapping", shared); library.Call("unmap", 0) }))
	}
	assert.Empty(t, leaks(func() { t.Log(len(make([]byte, 200<<20+os.Getpid()))) }), "the Go heap is no leak")
}

func TestErrnoIsKeptAndForkIsSurvived(t *testing.T) {
	library := load(t, "fixture.c")
	lifecycle.AssertNoGrowth(t, func() {
		assert.Equal(t, 1, library.Call("keeps_errno", 0))
		assert.Equal(t, 1, library.Call("keeps_dlerror", 0))
		assert.Equal(t, 5, library.Call("forks", 5))
	}, lifecycle.Steps(8), lifecycle.IgnoreFunction("pthread_create"))
}
