package leakcheck

import (
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// GoHeap is live Go objects.
const GoHeap Kind = "go-heap"

var goHeap = detector{
	what: "Go objects", growthOnly: true, collects: true,
	kinds: map[Kind]wording{
		GoHeap: {"Go object", "kept", "stop referring to it; if it is a cache that fills later, raise Steps or pass IgnoreFunction"},
	},
	begin: func(*Check) (probe, error) {
		stacks := heapStacks{}
		return probe{gained: stacks.liveObjects, end: profileEveryAllocation()}, nil
	},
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
	profiling.users++
	if profiling.users == 1 {
		profiling.rate = swapProfileRate(1)
	}
	return func() {
		profiling.Lock()
		defer profiling.Unlock()
		profiling.users--
		if profiling.users == 0 {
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
	runtime.GC() // A sync.Pool lets go only at the second.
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

// heapStacks remembers what usersFrames has made of each stack of the heap profile.
type heapStacks map[[32]uintptr][]origin.Frame

func (stacks heapStacks) liveObjects(*look) (items []item, _ error) {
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
	for _, r := range records[:n] {
		older -= r.InUseBytes()
		stack, known := stacks[r.Stack0]
		if !known {
			stack = usersFrames(origin.Expand(r.Stack()))
			stacks[r.Stack0] = stack
		}
		if stack != nil {
			items = append(items, item{kind: GoHeap, count: int(r.InUseObjects()), usage: units.Usage{Bytes: r.InUseBytes()}, stack: stack})
		}
	}
	return append(items, item{kind: GoHeap, class: olderClass, usage: units.Usage{Bytes: -older}}), nil
}

// The compiler supplies these names, so they cannot fall behind the code.
var (
	checkerPackages = []string{reflect.TypeFor[Check]().PkgPath(), reflect.TypeFor[origin.Record]().PkgPath()}
	stepsFunction   = runtime.FuncForPC(reflect.ValueOf(takeSteps).Pointer()).Name()
)

func isCheckers(f origin.Frame) bool {
	return f.IsLibrary() && slices.Contains(checkerPackages, f.Package())
}

// usersFrames returns the frames worth showing, or nil for the checker's own memory.
func usersFrames(all []origin.Frame) []origin.Frame {
	inner, outer := all, []origin.Frame(nil)
	if i := slices.IndexFunc(all, isCheckers); i >= 0 && all[i].Function != stepsFunction {
		return nil
	} else if i >= 0 {
		inner, outer = all[:i], slices.DeleteFunc(slices.Clone(all[i:]), origin.Frame.IsLibrary)
	}
	stack := slices.DeleteFunc(slices.Concat(inner, outer), origin.Frame.IsRuntime)
	if len(stack) == 0 {
		return all // Goroutines that never end are such a case.
	}
	return stack
}
