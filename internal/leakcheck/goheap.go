package leakcheck

import (
	"maps"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync/atomic"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// GoHeap is live Go objects.
const GoHeap Kind = "go-heap"

var goHeap = detector{
	what: "Go objects", growthOnly: true, collects: true,
	kinds: map[Kind]wording{
		GoHeap: {"Go object", "kept", "stop referring to it; if it is a cache that fills later, raise Steps or pass IgnoreFunction", failing},
	},
	begin: func(*Check) (probe, error) {
		stacks := heapStacks{}
		return probe{gained: stacks.liveObjects, end: heapdump.ProfileEveryAllocation()}, nil
	},
}

// goObjects describes the objects of one record of the heap profile.
type goObjects struct {
	size  int64 // is their size class
	maker goMaker
}

// A goMaker is a set of reasons that the runtime has for allocating.
type goMaker uint8

const (
	runtimePool goMaker = 1 << iota // It keeps them for goroutines, threads and waits to reuse.
	mapGrowth                       // They are the tables of a map that has been enlarged.
)

func makerOf(stack []origin.Frame) goMaker {
	for _, f := range stack {
		switch f.Function {
		case "runtime.acquireSudog", "runtime.malg", "runtime.allocm", "runtime.newproc1", "runtime.newdefer", "runtime.(*timers).addHeap":
			return runtimePool
		case "internal/runtime/maps.(*table).rehash":
			return mapGrowth
		}
	}
	return 0
}

// heapStacks remembers what has been made of each stack of the heap profile.
type heapStacks map[[32]uintptr]heapStack

type heapStack struct {
	frames []origin.Frame // is nil for the checker's own memory
	maker  goMaker
}

func (stacks heapStacks) liveObjects(l *look) (items []item, _ error) {
	l.runCollector()
	defer l.pauseProfile()()
	older := liveBySize()
	sizes := slices.Sorted(maps.Keys(older))
	for _, r := range memProfile() {
		if r.InUseObjects() == 0 {
			continue
		}
		class, _ := slices.BinarySearch(sizes, min(r.InUseBytes()/r.InUseObjects(), largeObjects))
		older[sizes[class]] -= r.InUseBytes()
		stack, known := stacks[r.Stack0]
		if !known {
			all := origin.Expand(r.Stack())
			stack = heapStack{usersFrames(all), makerOf(all)}
			stacks[r.Stack0] = stack
		}
		it := item{
			kind: GoHeap, count: int(r.InUseObjects()), usage: units.Usage{Bytes: r.InUseBytes()},
			stack: stack.frames, objects: goObjects{sizes[class], stack.maker},
		}
		if stack.maker == mapGrowth {
			it.count = 0 // A large map has many tables, but is still one map.
		}
		// The spares come and go, and goroutines that never end are counted as such.
		if stack.frames != nil && stack.maker != runtimePool {
			items = append(items, it)
		}
	}
	for size, bytes := range older {
		items = append(items, item{kind: GoHeap, class: olderClass, usage: units.Usage{Bytes: bytes}, objects: goObjects{size: size}})
	}
	return items, nil
}

// profileLength is what memProfile last found. Asking for it takes as long as reading the profile.
var profileLength atomic.Int32

// memProfile returns the records of Go's heap profile that hold live objects.
func memProfile() (records []runtime.MemProfileRecord) {
	n := int(profileLength.Load())
	for complete := false; !complete; {
		records = make([]runtime.MemProfileRecord, n+n/4+64)
		n, complete = runtime.MemProfile(records, false)
	}
	profileLength.Store(int32(n))
	return records[:n]
}

// largeObjects is the class of all that are too large for the runtime's own classes.
const largeObjects = 64 << 10

// liveBySize returns the bytes in use in each size class.
func liveBySize() map[int64]int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats) // This also brings the histograms up to date.
	samples := []metrics.Sample{{Name: "/gc/heap/allocs-by-size:bytes"}, {Name: "/gc/heap/frees-by-size:bytes"}}
	metrics.Read(samples)
	made, freed := samples[0].Value.Float64Histogram(), samples[1].Value.Float64Histogram()
	live := map[int64]int64{largeObjects: int64(stats.HeapAlloc)}
	for i := range len(made.Counts) - 1 {
		size := int64(made.Buckets[i+1]) - 1
		live[size] = size * int64(made.Counts[i]-freed.Counts[i])
		live[largeObjects] -= live[size]
	}
	return live
}

// The compiler supplies these names, so they cannot fall behind the code.
var (
	checkerPackages = []string{reflect.TypeFor[Check]().PkgPath(), reflect.TypeFor[origin.Record]().PkgPath(), reflect.TypeFor[procfs.Descriptor]().PkgPath()}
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
		return all
	}
	return stack
}
