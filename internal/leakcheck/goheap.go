package leakcheck

import (
	"reflect"
	"runtime"
	"slices"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/origin"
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

// heapStacks remembers what usersFrames has made of each stack of the heap profile.
type heapStacks map[[32]uintptr][]origin.Frame

func (stacks heapStacks) liveObjects(l *look) (items []item, _ error) {
	l.runCollector()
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
