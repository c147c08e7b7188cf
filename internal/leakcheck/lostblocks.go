package leakcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// The kinds that come of the C heap.
const (
	CHeap     Kind = "c-heap"
	Collected Kind = "left-to-collector"
)

// lostBlocks finds the blocks that no chain of pointers reaches, and those that only a
// finalizer freed.
var lostBlocks = detector{
	what: "C heap blocks", unavailable: !OnLinux, finalOnly: true, collects: true,
	kinds: map[Kind]wording{
		CHeap: {"C heap block", "not freed",
			"call C.free, or the library's own close or free function, on every path; if the library loses it, tell its authors and pass IgnoreFunction", failing},
		Collected: {"object", "left to the collector",
			"close it when done: the collector cannot see how much C memory waits for it, and may come late or never", noted},
	},
	begin: func(c *Check) (probe, error) {
		switch _, calls := sys.CgoCalls(); {
		case !chook.Imported && syshook.On: // The command links ctrace wherever there is C to trace.
			return probe{gained: gainedNothing}, nil
		case !chook.Imported:
			return probe{gained: func(*look) ([]item, error) { return nil, untracedC(calls) }}, nil
		case !c.intrusive:
			return probe{}, noteError("the C heap was not checked, so as not to slow the benchmarks")
		}
		chook.Current.Begin(chook.Heap)
		return probe{gained: gainedBlocks, end: func() { chook.Current.End(chook.Heap) }}, nil
	},
}

// untracedC returns a noteError if C has been called since there had been that many calls.
func untracedC(calls int64) error {
	if now, _ := sys.CgoCalls(); now <= calls {
		return nil
	}
	return noteError("C was called, but its heap, threads and cgo handles were not checked; for that, " + chook.Import)
}

func gainedBlocks(l *look) (items []item, _ error) {
	held := heldByC(l.earlier)
	search := chook.Search{Since: l.cSince, Collect: l.runCollector, Forget: l.test != nil || l.untilExit}
	for value := range held {
		search.Values = append(search.Values, value)
	}
	lost, err := chook.Current.Lost(search)
	for _, g := range lost {
		it := itemOf(CHeap, g)
		if l.config.ignoresStack(it.stack) {
			continue // It must not take its siblings with it.
		}
		for _, value := range g.Mentions {
			if part := held[value]; isInside(g.Stack, part.stack) {
				it.kind = "" // It is libc's own record of the descriptor, as from opendir.
			} else {
				it.parts = append(it.parts, part.id)
			}
		}
		items = append(items, it)
	}
	items = joinSiblings(items)
	for i := range items {
		for _, thread := range l.earlier {
			if thread.kind == Thread && sameGoCall(thread.stack, items[i].stack) {
				items[i].parts = append(items[i].parts, thread.id)
			}
		}
	}
	return append(items, collectedBlocks(l.cSince)...), err
}

// joinSiblings makes one item of the roots that one call from Go has made in equal numbers.
// Those are the fields of a struct that is not itself on the C heap, as a regex_t may be.
func joinSiblings(items []item) []item {
	type call struct {
		stack string
		roots int
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(b.usage.Bytes, a.usage.Bytes) })
	largest := map[call]*item{}
	for i := range items {
		it := &items[i]
		firstGo := slices.IndexFunc(it.stack, origin.Frame.IsGo)
		if it.kind == "" || firstGo < 2 {
			continue
		}
		key := call{fmt.Sprint(it.stack[firstGo-1:]), it.count}
		if whole := largest[key]; whole == nil {
			largest[key] = it
		} else {
			whole.usage, whole.parts = whole.usage.Plus(it.usage, 1), append(whole.parts, it.parts...)
			whole.holds = addExamples(whole.holds, "more from "+firstDifference(it.stack, whole.stack).String())
			it.kind = ""
		}
	}
	return slices.DeleteFunc(items, func(it item) bool { return it.kind == "" })
}

// firstDifference returns the innermost caller in a stack that the other lacks.
func firstDifference(stack, other []origin.Frame) origin.Frame {
	return stack[1+max(slices.IndexFunc(stack[1:], func(f origin.Frame) bool { return !slices.Contains(other, f) }), 0)]
}

func itemOf(kind Kind, g chook.Group) item {
	return item{kind: kind, count: g.Roots, usage: units.Usage{Resources: int(g.Blocks), Bytes: g.Bytes}, stack: g.Stack}
}

// heldByC returns the descriptors and mappings that C has made, by the value through
// which a block would hold each.
func heldByC(items []item) map[uintptr]item {
	held := map[uintptr]item{}
	for _, it := range items {
		if len(it.stack) == 0 || it.stack[0].IsGo() {
			continue
		}
		switch id := it.id.(type) {
		case descriptorID:
			held[uintptr(id.fd)] = it
		case mappingID:
			held[id.start] = it
		}
	}
	return held
}

// isInside reports whether inner was taken during the hooked call that outer begins with.
func isInside(inner, outer []origin.Frame) bool {
	return len(inner) > len(outer) && slices.Equal(inner[len(inner)-len(outer)+1:], outer[1:])
}

// sameGoCall reports whether two C stacks come from one call in Go.
func sameGoCall(a, b []origin.Frame) bool {
	i, j := slices.IndexFunc(a, origin.Frame.IsGo), slices.IndexFunc(b, origin.Frame.IsGo)
	return i >= 0 && j >= 0 && slices.Equal(a[i:], b[j:])
}

type collectedID chook.Serial

// collectedBlocks returns an item for each object that a finalizer has passed to C. The
// other blocks that finalizers have freed count toward the latest such object before
// them, or the first.
func collectedBlocks(since chook.Serial) (items []item) {
	groups := chook.Current.Collected(since)
	slices.SortFunc(groups, func(a, b chook.Group) int { return cmp.Compare(a.Serial, b.Serial) })
	if first := slices.IndexFunc(groups, func(g chook.Group) bool { return g.Roots > 0 }); first > 0 {
		groups[0], groups[first] = groups[first], groups[0]
	}
	for _, g := range groups {
		// An object that is freed by its number is passed to no finalizer, so the first site stands for those.
		if groups[0].Roots == 0 && slices.Equal(g.Stack, groups[0].Stack) {
			g.Roots = int(g.Blocks)
		}
		it := itemOf(Collected, g)
		if last := len(items) - 1; g.Roots == 0 {
			items[last].usage = items[last].usage.Plus(it.usage, 1)
			continue
		}
		it.id = collectedID(g.Serial)
		items = append(items, it)
	}
	return items
}
