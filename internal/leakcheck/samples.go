package leakcheck

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

// A series is what one site holds at each sample.
type series struct {
	site
	latest       Leak // is the latest sighting
	count, bytes curve

	// These are for the Go heap.
	bySize map[int64]*curve // divides bytes among the size classes
	maker  goMaker

	byProcess map[process]*curve // divides the memory of processes among them
}

// sample measures everything after a collection, so that garbage does not count, nor
// what finalizers free.
func (g *growth) sample(n int) {
	g.countedInWorkers = g.workerChecks.sample(sampleRequest{Config: g.config, Stacks: tracing.Enabled()})
	before := g.lookWithLines(sparesCollector)
	if !g.alone() {
		g.record(before.items, n, n)
		g.latestNotes = before.notes
		return
	}
	if slices.ContainsFunc(before.items, isHiddenByCollector) {
		// What another goroutine is about to close must not pass for a finalizer's work.
		_ = wait.Sleep(2*time.Millisecond, wait.Exits{}) // It cannot fail with no exits.
		before = g.lookWithLines(sparesCollector)
	}
	_, ranBefore := finalizers()
	if !g.wants(&goHeap) {
		g.collect()
	}
	// The Go heap goes first, while it has no garbage from the other detectors.
	inGo := g.look(func(d *detector) bool { return d == &goHeap }, nil)
	_, ran := finalizers()
	defer g.pauseProfile()()
	after := g.lookWithLines(func(d *detector) bool { return d != &goHeap })

	left := after.seenSet()
	if ran != ranBefore {
		g.recordFinalized(slices.DeleteFunc(before.items, func(it item) bool { return it.id == nil || left[it.id] }), n)
	}
	// The number of a descriptor that has been closed may next come from another line.
	maps.DeleteFunc(g.foundLines, func(id any, _ chook.Stack) bool { return !left[id] })
	g.record(slices.Concat(after.items, inGo.items), n, n)
	g.latestNotes = slices.Concat(after.notes, inGo.notes)
	if n == g.warm {
		g.warmSerial = chook.Current.Begin(chook.Objects)
		chook.Current.End(chook.Objects)
	}
}

func (g *growth) lookWithLines(chosen func(*detector) bool) *findings {
	f := g.look(chosen, nil)
	f.items = withoutBorrowed(f.items, g.borrowed)
	defer g.pauseProfile()()
	g.findLines(f)
	return f
}

// isHiddenByCollector reports whether an item is a leak even if a finalizer releases it.
// The collector feels no shortage of descriptors or mappings.
func isHiddenByCollector(it item) bool { return it.kind == Descriptor || it.kind == Mapping }

// recordFinalized accounts for the items that went in the collection of sample n.
func (g *growth) recordFinalized(gone []item, n int) {
	var forgotten []item
	for _, it := range gone {
		finalizable := g.isFinalizable(it.kind)
		switch {
		case finalizable && n > g.warm:
			g.finalized = append(g.finalized, it.asCollected())
		case !finalizable && isHiddenByCollector(it):
			forgotten = append(forgotten, it)
		}
	}
	g.record(forgotten, n, g.last())
}

// record adds items to the samples from first to last.
func (g *growth) record(items []item, first, last int) {
	items = fold(items)
	groups, _ := group(items)
	for key, leak := range groups {
		s := g.series[key]
		if s == nil {
			s = &series{site: key}
			g.series[key] = s
		}
		s.latest = *leak
		for n := first; n <= last; n++ {
			s.count[n] += sizeOf(leak)
			s.bytes[n] += leak.bytes()
		}
	}
	for _, it := range items {
		switch it.kind {
		case GoHeap:
			s := g.series[siteOf(it)]
			partOf(&s.bySize, it.objects.size)[first] += it.usage.Bytes
			s.maker |= it.objects.maker
		case ProcessMemory:
			partOf(&g.series[siteOf(it)].byProcess, it.process)[first] += it.usage.Bytes
		default:
		}
	}
}

// sizeOf is Leak.size, but keeps the sign of a count of older blocks that have been freed.
func sizeOf(leak *Leak) int64 {
	if leak.Count < 0 {
		return int64(leak.Count)
	}
	return int64(leak.size())
}

// partOf returns the curve under a key, and makes it if need be.
func partOf[K comparable](parts *map[K]*curve, key K) *curve {
	if *parts == nil {
		*parts = map[K]*curve{}
	}
	if (*parts)[key] == nil {
		(*parts)[key] = new(curve)
	}
	return (*parts)[key]
}
