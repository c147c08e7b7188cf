//go:build cgo && linux && (amd64 || arm64) && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"fmt"
	"os"
	"runtime"
	"runtime/cgo"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// heapFixture loads a library that keeps memory until the process ends, so it is never
// unloaded, and each test shares it.
func heapFixture(t *testing.T) plugin.Library {
	heapOnce.Do(func() {
		heapLibrary = testenv.Must(plugin.Open(build(t, "heap.c", "-O2", "-fno-optimize-sibling-calls")))
	})
	checkBesideFixture(t)
	heapLibrary.Call("prepare", 0)
	t.Cleanup(func() { heapLibrary.Call("unprepare", 0) })
	return heapLibrary
}

var (
	heapOnce    sync.Once
	heapLibrary plugin.Library
)

// threadPatience is ample for a thread that does nothing to end.
const threadPatience = 300 * time.Millisecond

func reportOf(work func(), opts ...lifecycle.CheckOption) lifecycle.Report {
	check := lifecycle.StartCheck(append([]lifecycle.CheckOption{lifecycle.Patience(0)}, opts...)...)
	work()
	return check.Finish()
}

func TestWhatCKeepsIsNoLeak(t *testing.T) {
	library := heapFixture(t)
	for _, way := range []string{
		"in_global", "in_thread_local", "in_older_block", "in_large_older_block", "in_mapping", "in_sealed_mapping",
		"empty_block", "tagged", "boxed", "by_last_field", "in_libc",
	} {
		assert.Equal(t, "no leaks", reportOf(func() { library.Call("keep_"+way, 3) }).String(), way)
	}
	report := reportOf(func() { library.Call("keep_in_epoll", 0) }, lifecycle.IgnoreKind(lifecycle.LeakDescriptor))
	library.Call("keep_in_epoll", 1)
	assert.Equal(t, "no leaks", report.String())
}

func TestWhatARunningFrameKeepsIsNoLeak(t *testing.T) {
	library := heapFixture(t)
	for busy := range 2 {
		report := reportOf(func() { library.Call("keep_on_thread", busy) })
		library.Call("let_go", 0)
		assert.Regexp(t, `^no leaks, but 1 note\nnote: 1 C thread still running\n +made by: pthread_create\n +keep_on_thread (?s:.*)lost_test.go:\d+`, report.String())
	}

	var calls sync.WaitGroup
	report := reportOf(func() {
		calls.Go(func() { library.Call("keep_in_call", 0) })
		library.Call("await_call", 0)
	})
	library.Call("end_call", 0)
	calls.Wait()
	assert.Equal(t, "no leaks", report.String())

	entered, leave := make(chan bool), make(chan bool)
	plugin.OnCallback = func() { close(entered); <-leave }
	report = reportOf(func() {
		calls.Go(func() { library.CallWith("keep_across_callback", plugin.Callback()) })
		<-entered
	})
	close(leave)
	calls.Wait()
	assert.Equal(t, "no leaks", report.String())

	check := lifecycle.StartCheck()
	plugin.OnCallback = func() { report = check.Finish() }
	library.CallWith("keep_across_callback", plugin.Callback())
	assert.Equal(t, "no leaks", report.String())
}

var (
	keptPointer unsafe.Pointer
	keptNumber  uintptr
	keptInMap   map[string]any
)

type frameHolder struct {
	_    [40]int
	list unsafe.Pointer
}

//go:noinline
func (h *frameHolder) during(library plugin.Library, fn func()) {
	h.list = library.CallWith("make", nil)
	fn()
	library.CallWith("destroy", h.list)
}

func TestWhatGoKeepsIsNoLeak(t *testing.T) {
	library := heapFixture(t)
	made := func() unsafe.Pointer { return library.CallWith("make", nil) }
	for name, keep := range map[string]func(){
		"pointer": func() { keptPointer = made() },
		"integer": func() { keptNumber = uintptr(made()) },
		"object":  func() { keptInMap = map[string]any{"engine": &struct{ n, p uintptr }{1, uintptr(made())}} },
	} {
		assert.Equal(t, "no leaks", reportOf(keep).String(), name)
	}
	keptPointer, keptNumber, keptInMap = nil, 0, nil

	check := lifecycle.StartCheck()
	live := made()
	defer library.CallWith("destroy", made())
	var holder frameHolder
	holder.during(library, func() { assert.Equal(t, "no leaks", check.Finish().String()) })
	library.CallWith("destroy", live)
}

func TestWhatIsLostIsFoundWithItsLine(t *testing.T) {
	const huge = 100 << 20
	library := heapFixture(t)
	spare := 1 // A stale word can hide a block by chance, above all a huge one. The next lies elsewhere.
	lost := func(name string, blocks int, work func()) {
		t.Helper()
		report := reportOf(work)
		if report.Clean() && spare > 0 {
			spare--
			report = reportOf(work)
		}
		require.Len(t, report.Leaks, 1, "%s: %s", name, report)
		leak := report.Leaks[0]
		assert.Equal(t, []any{lifecycle.LeakCHeap, 1, blocks}, []any{leak.Kind, leak.Count, leak.Usage.Resources}, name)
		assert.Regexp(t, `TestWhatIsLostIsFoundWithItsLine.*lost_test.go:\d+\)`, report.String(), name)
	}
	sizes := []int{0, 1, 8, 16, 17, 24, 25, 1032, 5000, 1 << 20, huge}
	if testing.Short() {
		sizes = []int{0, 24, 1 << 20}
	}
	for _, size := range sizes {
		lost(fmt.Sprint("size ", size), 1, func() { library.Call("lose_block", size) })
	}
	for way, blocks := range map[string]int{
		"list": 5, "ring": 3, "contents": 1, "under_new_tenant": 1, "by_overwriting": 1, "after_strtok": 1, "beside_dangling": 1, "addresses": 1,
	} {
		lost(way, blocks, func() { library.Call("lose_"+way, 5) })
	}
	lost("garbage", 3, func() {
		keptInMap = map[string]any{"engine": library.CallWith("make", nil)}
		keptInMap = nil
	})
	lost("on a thread", 1, func() { library.Call("lose_with_thread", 0) })
	assert.Empty(t, reportOf(func() { library.Call("lose_list", 5) }, lifecycle.IgnoreFunction("lose_list")).Leaks)
	assert.Empty(t, reportOf(func() { library.Call("lose_list", 5) }, lifecycle.IgnoreKind(lifecycle.LeakCHeap)).Leaks)
}

func TestDeadSlotOfAFrameHidesNothing(t *testing.T) {
	library := heapFixture(t)
	check := lifecycle.StartCheck()
	list := library.CallWith("make", nil)
	runtime.Gosched()
	runtime.KeepAlive(list)
	assert.Contains(t, check.Finish().String(), "1 C heap block not freed, holding 144 B with 2 more blocks")
}

type connection struct{ list unsafe.Pointer }

//go:noinline
func (c *connection) closeWithoutFreeing() { runtime.KeepAlive(c.list) }

func TestWhatACloseForgetsIsFound(t *testing.T) {
	library := heapFixture(t)
	for name, test := range map[string]func(*testing.T){
		"cleanup": func(t *testing.T) { t.Cleanup((&connection{library.CallWith("make", nil)}).closeWithoutFreeing) },
		"defer": func(*testing.T) {
			c := &connection{library.CallWith("make", nil)}
			defer c.closeWithoutFreeing()
		},
	} {
		watcher := new(watcher)
		t.Run(name, func(t *testing.T) {
			watcher.T = t
			lifecycle.AssertNoLeaks(watcher)
			test(t)
		})
		assert.Contains(t, watcher.failure, "1 C heap block not freed", name)
	}
}

// A watcher is a real test that keeps its failure to itself.
type watcher struct {
	*testing.T
	failure string
}

func (w *watcher) Errorf(format string, args ...any) { w.failure = fmt.Sprintf(format, args...) }

func TestAnEarlierLeakDoesNotHideALaterOne(t *testing.T) {
	library := heapFixture(t)
	found := 0
	for range 4 {
		require.Len(t, reportOf(func() { library.Call("lose_with_dangling", 0) }).Leaks, 1)
		found += len(reportOf(func() { library.Call("lose_block", 20_000) }).Leaks)
	}
	assert.Contains(t, []int{3, 4}, found) // The earlier leak would hide them all, and a stale word may hide one so large.
}

func TestWhatTheAllocatorLeavesBehindHidesNothing(t *testing.T) {
	library := heapFixture(t)
	runtime.LockOSThread() // Each thread has its own cache of chunks.
	defer runtime.UnlockOSThread()
	for _, size := range []int{1, 40} {
		assert.Len(t, reportOf(func() { library.Call("lose_behind_cached_chunk", size) }).Leaks, 1, "a chunk in the cache, beside free ones of %d bytes", size)
	}
	for _, size := range []int{64, 72_704} { // The second is libstdc++'s reserve for exceptions.
		library.Call("point_from_slack", size)
		assert.Len(t, reportOf(func() { library.Call("lose_block", 48) }).Leaks, 1, "the end of a block of %d bytes", size)
	}
}

func TestProcessThatCStartsNamesItsLine(t *testing.T) {
	library := heapFixture(t)
	report := reportOf(func() { library.Call("start_child", 0) })
	library.Call("reap_child", 0)
	assert.Regexp(t, `1 child process(?s:.*)made by: fork\n +start_child (?s:.*)lost_test.go:\d+`, report.String())
}

func TestOneCauseIsOneEntry(t *testing.T) {
	library := heapFixture(t)
	report := reportOf(func() { library.Call("lose_engine", 0) })
	library.Call("tidy_engine", 0)
	require.Len(t, report.Leaks, 1, report)
	assert.Regexp(t, `1 C heap block not freed, holding 1 descriptor, 1 mapping, .* with 4 more blocks\n +with: descriptor /dev/null, mapping shared`, report.String())
	assert.Equal(t, "calloc < lose_engine < C.call", functions(report.Leaks[0]))

	assert.Len(t, reportOf(func() { library.Call("lose_pattern", 0) }).Leaks, 1)

	report = reportOf(func() { library.Call("lose_directory", 0) })
	library.Call("tidy_engine", 0)
	require.Len(t, report.Leaks, 1, report)
	assert.Equal(t, "opendir < lose_directory < C.call", functions(report.Leaks[0]))
}

type wrapper struct {
	list  unsafe.Pointer
	inner *wrapper
}

func TestWhatAFinalizerFreesIsANote(t *testing.T) {
	library := heapFixture(t)
	destroy := func(list unsafe.Pointer) { library.CallWith("destroy", list) }
	finalized := func(inner *wrapper) *wrapper {
		w := &wrapper{library.CallWith("make", nil), inner}
		runtime.SetFinalizer(w, func(w *wrapper) { destroy(w.list) })
		return w
	}
	for name, work := range map[string]func(){
		"cleanup":            func() { runtime.AddCleanup(new(wrapper), destroy, library.CallWith("make", nil)) },
		"finalizer":          func() { finalized(nil) },
		"chain of them":      func() { finalized(finalized(finalized(nil))) },
		"earlier collection": func() { finalized(nil); runtime.GC() },
		"handle":             func() { runtime.AddCleanup(new(wrapper), cgo.Handle.Delete, cgo.NewHandle(t)) },
		"thread": func() {
			library.Call("start_thread", 0)
			runtime.AddCleanup(new(wrapper), func(int) { library.Call("join_thread", 0) }, 0)
		},
	} {
		patient := lifecycle.Patience(threadPatience)
		if name != "thread" {
			patient = lifecycle.Patience(0)
		}
		assert.Regexp(t, `^no leaks, but \d notes?\nnote: \d objects? left to the collector(?s:.*)lost_test.go:\d+`, reportOf(work, patient).String(), name)
		strict := reportOf(work, patient, lifecycle.Also(lifecycle.LeakCollected))
		require.NotEmpty(t, strict.Leaks, name)
		assert.Equal(t, lifecycle.LeakCollected, strict.Leaks[0].Kind)
		assert.Equal(t, "no leaks", reportOf(work, patient, lifecycle.IgnoreKind(lifecycle.LeakCollected)).String(), name)
	}
}

func TestAFinalizersOwnBlockIsNoNote(t *testing.T) {
	library := heapFixture(t)
	assert.Equal(t, "no leaks", reportOf(func() {
		ran := make(chan int)
		runtime.AddCleanup(new(wrapper), func(int) { ran <- library.Call("let_go", 0) }, 0) // Call copies the name for C.
		runtime.GC()
		<-ran
	}).String())
}

func TestThreadsMustBeJoinedOrDetached(t *testing.T) {
	library := heapFixture(t)
	for exits := range 2 {
		report := reportOf(func() { library.Call("start_thread", exits) }, lifecycle.Patience(threadPatience), lifecycle.IgnoreKind(lifecycle.LeakRunningThread))
		library.Call("join_thread", 0)
		assert.Regexp(t, `1 C thread ended and never joined\n +made by: pthread_create\n +start_thread (?s:.*)lost_test.go:\d+`, report.String())
		for _, reap := range []string{"join_thread", "detach_thread"} {
			assert.Empty(t, reportOf(func() { library.Call("start_thread", exits); library.Call(reap, 0) }).Leaks)
		}
	}
	report := reportOf(func() { library.Call("keep_on_thread", 0) }, lifecycle.Also(lifecycle.LeakRunningThread))
	library.Call("let_go", 0)
	require.Len(t, report.Leaks, 1)
	assert.Equal(t, lifecycle.LeakRunningThread, report.Leaks[0].Kind)
}

func TestHandleNamesItsLineAmongOthers(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for range 2 { // Small numbers are boxed differently from the rest.
		var kept cgo.Handle
		var line int
		report := reportOf(func() {
			cgo.NewHandle(1).Delete()
			_, _, line, _ = runtime.Caller(0)
			kept = cgo.NewHandle(t)
			for range 300 {
				cgo.NewHandle(2).Delete()
			}
		})
		kept.Delete()
		assert.Regexp(t, fmt.Sprintf(`1 cgo.Handle never deleted\n +of a \*testing.T\n +made by: cgo.NewHandle .*\n.*lost_test.go:%d\)`, line+1), report.String())
	}
}

func TestALeakIsReportedByOneCheckOnly(t *testing.T) {
	library := heapFixture(t)
	inner := new(testenv.FakeT)
	assert.Empty(t, reportOf(func() {
		lifecycle.AssertNoLeaks(inner)
		library.Call("lose_ring", 0)
		assert.Contains(t, inner.End(), "lose_ring")
	}).Leaks)
}

func TestInnerCollectionDoesNotHideAnOuterChecksFile(t *testing.T) {
	library := heapFixture(t)
	outer := new(testenv.FakeT)
	lifecycle.AssertNoLeaks(outer, lifecycle.IgnoreKind(lifecycle.LeakCHeap))
	testenv.Must(os.Open(os.DevNull))
	assert.NotEmpty(t, reportOf(func() { library.Call("lose_ring", 0) }).Leaks)
	assert.Contains(t, outer.End(), os.DevNull)
}

func TestCMemorySetsTheCollectorFree(t *testing.T) {
	library := heapFixture(t)
	report := reportOf(func() {
		library.Call("lose_block", 300<<20)
		testenv.Until(t, "the collector is free", func() bool { return collectorPercent() >= 0 })
	}, lifecycle.IgnoreFunction("lose_block"))
	assert.Contains(t, report.String(), "the collector was let run")
}

func collectorPercent() int64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// This comes last, since every later search has to pass over what it loses.
func TestALongListIsSearchedAndGrouped(t *testing.T) {
	library := heapFixture(t)
	length := testenv.Rounds(100_000)
	assert.Empty(t, reportOf(func() { library.Call("keep_in_global", length) }).Leaks)
	// So many blocks fill every hole in the heap, and a stray word may lead to the list's tail.
	assert.Regexp(t, `^found 1 leak from 1 place\n\n1 C heap block not freed, holding .* blocks`, reportOf(func() { library.Call("lose_list", length) }).String())
}
