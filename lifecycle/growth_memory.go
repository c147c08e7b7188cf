package lifecycle

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
)

// olderClass marks the series that counts, in its bytes, how much that is older than
// the check has been freed: blocks for the C heap, and bytes for Go's.
const olderClass = "older than the check"

// replacesOlder reports whether a heap site's growth is matched, window by window, by
// the freeing of older memory. That is a cache which was full to begin with.
func (g growth) replacesOlder(kind LeakKind, s *series) bool {
	freed, grown := g.series[site{kind: kind, class: olderClass}], s.bytes
	if kind == LeakCHeap {
		grown = s.count
	}
	for window := warmUpWindows; window < windows && freed != nil; window++ {
		if grown[window] <= 0 || 4*freed.bytes[window] < 3*grown[window] {
			return false
		}
	}
	return freed != nil
}

var profiling struct {
	sync.Mutex
	users, rate int
}

// profileEveryAllocation makes the heap profile exact, which gives each site's live
// blocks with no noise from the others.
func profileEveryAllocation() (restore func()) {
	profiling.Lock()
	defer profiling.Unlock()
	if profiling.users++; profiling.users == 1 {
		profiling.rate = swapProfileRate(1)
	}
	return func() {
		profiling.Lock()
		defer profiling.Unlock()
		if profiling.users--; profiling.users == 0 {
			swapProfileRate(profiling.rate)
		}
	}
}

func swapProfileRate(rate int) (old int) {
	old, runtime.MemProfileRate = runtime.MemProfileRate, rate
	return old
}

// collect frees all garbage, and waits briefly for what that sets off.
func collect() {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go only at the second
	samples := []metrics.Sample{
		{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/finalizers/executed:finalizers"},
		{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"},
	}
	for range 100 {
		metrics.Read(samples)
		if samples[0].Value == samples[1].Value && samples[2].Value == samples[3].Value {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (g growth) lookAtGoHeap() *findings {
	collect()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	older := int64(stats.HeapAlloc)
	var records []runtime.MemProfileRecord
	n, complete := runtime.MemProfile(nil, false)
	for !complete {
		records = make([]runtime.MemProfileRecord, n+n/4+64)
		n, complete = runtime.MemProfile(records, false)
	}
	f := new(findings)
	for _, r := range records[:n] {
		older -= r.InUseBytes()
		stack, known := g.heapStacks[r.Stack0]
		if !known {
			stack = heapStack(r.Stack())
			g.heapStacks[r.Stack0] = stack
		}
		if stack != nil && !g.config.ignoresStack(stack) {
			f.addBlocks(LeakGoHeap, r.InUseObjects(), r.InUseBytes(), stack)
		}
	}
	f.add(LeakGoHeap, "", olderClass, Usage{Bytes: -older}, nil)
	return f
}

// heapStack returns the frames worth showing, or nil for the checker's own memory.
func heapStack(pcs []uintptr) (stack []Frame) {
	var all []Frame
	for iter, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = iter.Next()
		switch strings.TrimPrefix(f.Function, modulePrefix+"lifecycle.") {
		case "growth.sample", "newOrigin", "(*origin).register":
			return nil
		}
		all = append(all, Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	stack = slices.DeleteFunc(slices.Clone(all), func(f Frame) bool {
		return f.isRuntime() || f.isLibrary() && strings.Contains(f.Function, "Growth")
	})
	if len(stack) == 0 {
		return all // such as goroutines that never end
	}
	return stack
}

func (g growth) lookAtCHeap(f *findings) {
	sites, olderFreed := chook.Current.Heap()
	f.add(LeakCHeap, "", olderClass, Usage{Bytes: olderFreed}, nil)
	for _, site := range sites {
		// The Go runtime's threads come and go by themselves.
		stack := cFrames(site.Stack)
		ownThread := slices.ContainsFunc(stack, func(f Frame) bool {
			return strings.Contains(f.Function, "cgo_") && strings.Contains(f.Function, "thread")
		})
		if !ownThread && !g.config.ignoresStack(stack) {
			f.addBlocks(LeakCHeap, site.Blocks, site.Bytes, stack)
		}
	}
}

func (g growth) lookAtProcesses(f *findings) {
	stacks := symbolizer{}
	for _, o := range liveOrigins() {
		b, _ := o.handle.contents()
		if b == nil || len(b.pids) == 0 {
			continue
		}
		path, stack := o.handle.path(), stacks.frames(o.stack)
		if m, err := procfs.TreeMemory(b.pids); err == nil && !matchesTree(g.config.scopes, path) && !g.config.ignoresStack(stack) {
			f.add(LeakProcessMemory, path, path, Usage{Bytes: m.Private}, stack).Count = 0 // new processes are the scope layer's
		}
	}
}
