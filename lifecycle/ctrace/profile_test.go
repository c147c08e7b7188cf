//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/ctrace"
)

var followsIntoGo = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

// profiled loads the patterns, and starts an empty profile.
func profiled(t *testing.T, rate int) plugin.Library {
	library := load(t, "profile.c", "-fno-builtin")
	ctrace.SetProfileRate(0)
	ctrace.SetProfileRate(rate)
	t.Cleanup(func() {
		library.Call("free_all", 0)
		ctrace.SetProfileRate(0)
	})
	return library
}

func readProfile(t *testing.T) *profile.Profile {
	var file bytes.Buffer
	require.NoError(t, ctrace.WriteHeapProfile(&file))
	return testenv.Must(profile.Parse(&file))
}

func namesOf(s *profile.Sample) (names []string) {
	for _, l := range s.Location {
		names = append(names, l.Line[0].Function.Name)
	}
	return names
}

type amounts struct{ allBlocks, allBytes, blocks, bytes int64 }

// under sums the samples that have a function on their stack.
func under(p *profile.Profile, function string) (a amounts) {
	for _, s := range p.Sample {
		if slices.Contains(namesOf(s), function) {
			a = amounts{a.allBlocks + s.Value[0], a.allBytes + s.Value[1], a.blocks + s.Value[2], a.bytes + s.Value[3]}
		}
	}
	return a
}

// Each estimate in these tests rests on over a thousand samples, so this is six standard deviations.
const tolerance = 0.2

func TestProfileIsUnbiasedForEveryAllocator(t *testing.T) {
	const n = 10_000
	library := profiled(t, 4<<10)
	for _, way := range []string{"malloc", "calloc", "realloc", "reallocarray", "failed_realloc", "aligned_alloc", "memalign", "posix_memalign"} {
		library.Call("by_"+way, n)
		held := under(readProfile(t), "by_"+way)
		assert.InEpsilon(t, n, held.blocks, tolerance, way)
		assert.InEpsilon(t, n*1000, held.bytes, tolerance, way)
		library.Call("free_all", 0)
		assert.Equal(t, amounts{held.allBlocks, held.allBytes, 0, 0}, under(readProfile(t), "by_"+way), way)
	}
}

func TestProfileIsUnbiasedForEveryPattern(t *testing.T) {
	library := profiled(t, 4<<10)
	library.Call("periodic", 10_000)
	library.Call("churn", 5000)
	library.Call("large", 3)
	ctrace.SetProfileRate(1500)
	library.Call("in_brief_threads", 2000)
	ctrace.SetProfileRate(16)
	library.Call("empty", 20_000)
	p := readProfile(t)
	assert.InEpsilon(t, 10_000*511, under(p, "short_beat").bytes, tolerance)
	assert.InEpsilon(t, 10_000*3583, under(p, "long_beat").bytes, tolerance)
	assert.InEpsilon(t, 10_000*1000, under(p, "churn").allBytes, tolerance)
	assert.Zero(t, under(p, "churn").bytes)
	assert.Equal(t, amounts{3, 24 << 20, 3, 24 << 20}, under(p, "large"))
	assert.InEpsilon(t, 2000, under(p, "brief_thread").blocks, tolerance)
	assert.Equal(t, under(p, "brief_thread"), under(p, "in_brief_threads"), "a thread's stack goes on with its creator's")
	assert.InEpsilon(t, 20_000, under(p, "empty").blocks, tolerance)
}

// In a process of its own no check runs throughout, so the hooks take their short path.
func TestProfileHoldsWhileRatesChangeAndChecksComeAndGo(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	out, err := testenv.Command("changes", build(t, "profile.c", "-fno-builtin")).Output()
	require.NoError(t, err)
	held, freed, _ := bytes.Cut(out, []byte(separator))
	p := testenv.Must(profile.ParseData(held))
	assert.InEpsilon(t, 40_000*1000, under(p, "by_malloc").bytes, tolerance)
	assert.InEpsilon(t, 20_000*1000, under(p, "by_realloc").bytes, tolerance)
	assert.Zero(t, under(p, "churn").bytes)
	assert.Zero(t, under(testenv.Must(profile.ParseData(freed)), "by_malloc").bytes)
}

const separator = "\n-- the next profile --\n"

func profileAmidChanges(args []string) {
	library := testenv.Must(plugin.Open(args[0]))
	ctrace.SetProfileRate(1 << 30) // A gap that is drawn now must not outlast this rate.
	library.Call("churn", 1)
	for round := range 100 {
		ctrace.SetProfileRate(1 << 10 << (round % 4))
		var threads sync.WaitGroup
		for _, pattern := range []string{"by_malloc", "by_malloc", "by_realloc", "churn"} {
			threads.Go(func() { library.Call(pattern, 200) })
		}
		switch round % 6 {
		case 0:
			chook.Current.Begin(chook.Heap)
		case 3:
			chook.Current.End(chook.Heap)
		}
		ctrace.SetProfileRate(1 << 10 << (round % 3))
		threads.Wait()
	}
	testenv.Check(ctrace.WriteHeapProfile(os.Stdout))
	library.Call("free_all", 0)
	fmt.Print(separator)
	testenv.Check(ctrace.WriteHeapProfile(os.Stdout))
}

func TestRateOfOneIsExactAndZeroDiscards(t *testing.T) {
	library := profiled(t, 1)
	library.Call("by_malloc", 7)
	assert.Zero(t, library.Call("in_forked_child", 100))
	assert.Equal(t, amounts{7, 7000, 7, 7000}, under(readProfile(t), "by_malloc"))
	ctrace.SetProfileRate(0)
	library.Call("free_all", 0)
	ctrace.SetProfileRate(1)
	assert.Zero(t, under(readProfile(t), "by_malloc"))
}

func TestFullTableOfSamplesStaysUnbiased(t *testing.T) {
	library := profiled(t, 1)
	library.Call("large", 1)
	library.Call("small", 150_000)
	library.Call("empty", 50_000)
	p := readProfile(t)
	assert.InEpsilon(t, 150_000*24, under(p, "small").bytes, 0.05)
	assert.Equal(t, int64(8<<20), under(p, "large").bytes)
	library.Call("free_all", 0)
	library.Call("small", 10)
	assert.Equal(t, amounts{150_010, 150_010 * 24, 10, 240}, under(readProfile(t), "small"))
}

func TestSitesAreBoundedAndNoBytesAreDropped(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	out, err := testenv.Command("stacks", build(t, "profile.c", "-fno-builtin")).Output()
	require.NoError(t, err)
	var tables, blocks int64
	testenv.Must(fmt.Sscan(string(out), &tables, &blocks))
	assert.Less(t, tables, int64(18<<20))
	assert.InDelta(t, 60_000, blocks, 100)
}

func profileManyStacks(args []string) {
	library := testenv.Must(plugin.Open(args[0]))
	ctrace.SetProfileRate(1)
	library.Call("from_many_stacks", 60_000)
	var blocks int64
	for _, site := range chook.Profile.Live() {
		blocks += site.Blocks
	}
	fmt.Println(chook.Current.(interface{ TableBytes() int64 }).TableBytes(), blocks)
}

func TestSampledBlockIsStillFoundLost(t *testing.T) {
	library := profiled(t, 1)
	if !followsIntoGo {
		t.Skip("ctrace does not search the heap on", runtime.GOARCH)
	}
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	library.Call("lose", 5)
	report := check.Finish()
	require.Len(t, report.Leaks, 1, report)
	assert.Equal(t, 5, report.Leaks[0].Count)
}

func TestGoToolPprofReadsCAndGoInOneStackWithoutTheBinary(t *testing.T) {
	testenv.Slow(t) // The go command may first have to compile pprof.
	library, dir := profiled(t, 1), t.TempDir()
	testenv.Native(t)
	for _, name := range []string{"before", "after"} {
		library.Call("by_malloc", 100)
		file := testenv.Must(os.Create(filepath.Join(dir, name)))
		require.NoError(t, errors.Join(ctrace.WriteHeapProfile(file), file.Close()))
	}
	pprof := func(args ...string) string {
		cmd := exec.Command("go", slices.Concat([]string{"tool", "pprof", "-focus=by_malloc"}, args, []string{"after"})...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PPROF_TMPDIR="+dir, "GOARCH=", "GOTOOLCHAIN=local")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	assert.Regexp(t, `(?s)Type: inuse_space.*\n +100000B [^\n]* by_malloc\n`, pprof("-top", "-unit=B", "-base=before"))
	traces := pprof("-traces", "-lines", "-sample_index=alloc_objects")
	assert.Regexp(t, `allocator: +malloc\n +200 .*by_malloc .*libfixture.so\n`, traces)
	if followsIntoGo {
		assert.Regexp(t, `by_malloc .*\n +C.call\n.*plugin.Library.Call .*\n.*`+t.Name()+` .*profile_test.go:\d+`, traces)
	}
}

func printProfileError([]string) { fmt.Print(ctrace.WriteHeapProfile(io.Discard)) }

func TestProfileThatCannotBeWrittenSaysWhy(t *testing.T) {
	profiled(t, 0)
	assert.ErrorContains(t, ctrace.WriteHeapProfile(io.Discard), "its rate is 0; set TENURE_PROFILE_RATE=524288")
	ctrace.SetProfileRate(-1)
	assert.ErrorContains(t, ctrace.WriteHeapProfile(io.Discard), "its rate is -1")
	ctrace.SetProfileRate(1)
	assert.ErrorContains(t, ctrace.WriteHeapProfile(nil), "the writer is nil")
	assert.ErrorIs(t, ctrace.WriteHeapProfile((*os.File)(nil)), os.ErrInvalid)

	testenv.Native(t)
	with := func(settings string) string {
		cmd := testenv.Command("profile")
		cmd.Env = append(cmd.Env, strings.Fields(settings)...)
		return string(testenv.Must(cmd.Output()))
	}
	assert.Equal(t, "<nil>", with("TENURE_PROFILE_RATE=4096"))
	assert.Contains(t, with("TENURE_PROFILE_RATE=512k"), `TENURE_PROFILE_RATE is "512k", which is not a number of bytes`)
	assert.Contains(t, with("TENURE_PROFILE_RATE=4096 LD_PRELOAD="+allocator(t, "libjemalloc.so.2")), "another allocator has replaced glibc's malloc")
}
