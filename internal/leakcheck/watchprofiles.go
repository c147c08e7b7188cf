package leakcheck

import (
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// beginHeaps attaches the two sampled profiles.
func (w *watch) beginHeaps() {
	if w.wants(&goHeap) {
		w.collector = &collector{first: readMetric(cyclesMetric)}
		w.heaps = append(w.heaps, &watchedHeap{
			kind: GoHeap, rate: int64(heapdump.ProfileRate()), read: readGoHeap, caveats: w.collector.caveats, sites: map[heapSite]*heapLevels{},
		})
	}
	if w.config.severity(CHeap) == onRequest || cHeap.unavailable {
		return
	}
	if err := w.beginCHeap(); err != nil {
		w.notes = append(w.notes, fmt.Sprintf("the C heap was watched only as a part of the process's memory, and C's descriptors have no lines: %v", err))
	}
}

func (w *watch) beginCHeap() error {
	const rate = 64 << 10
	p, err := chook.FindProfiler()
	if err == nil {
		_, err = p.Totals()
	}
	if err != nil {
		return err
	}
	release, wasOn := p.Hold(rate)
	w.undo = append(w.undo, release)
	read := func(each func(heapSite, int64, int64)) int64 {
		for _, s := range p.Live() {
			each(s.Site, s.Blocks, s.Bytes)
		}
		totals, _ := p.Totals() // It has worked once.
		w.memory.keptNow = totals.Kept
		return totals.InUse
	}
	caveats := func(grew, named bool) []string {
		switch {
		case grew && !named:
			return []string{"no line of C stands out among the samples; watch for longer"}
		case grew && !wasOn:
			return []string{"C blocks were sampled only during the watch, so a cache that replaces older ones may be named beside the leak; " +
				"to rule that out, start the program with " + chook.RateVariable + "=524288"}
		}
		return nil
	}
	w.heaps = append(w.heaps, &watchedHeap{kind: CHeap, rate: rate, read: read, caveats: caveats, sites: map[heapSite]*heapLevels{}})
	return nil
}

const cyclesMetric = "/gc/cycles/total:gc-cycles"

func readMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// goMemory returns what the runtime has taken from the system, and not given back.
func goMemory() int64 {
	return readMetric("/memory/classes/total:bytes") - readMetric("/memory/classes/heap/released:bytes")
}

// readGoHeap describes the heap as a recent collection has left it.
func readGoHeap(each func(heapSite, int64, int64)) int64 {
	total, rate := readMetric("/gc/heap/live:bytes"), float64(heapdump.ProfileRate())
	for _, r := range memProfile() {
		if count, bytes := r.InUseObjects(), r.InUseBytes(); count > 0 {
			weight := 1.0
			if rate > 1 {
				weight = -1 / math.Expm1(-float64(bytes)/float64(count)/rate)
			}
			each(goHeapSite(r.Stack0), int64(weight*float64(count)), int64(weight*float64(bytes)))
		}
	}
	return total
}

type goHeapSite [32]uintptr

func (s goHeapSite) Stack() []origin.Frame {
	all := origin.Expand((&runtime.MemProfileRecord{Stack0: s}).Stack())
	if makerOf(all) == runtimePool {
		return nil
	}
	return usersFrames(all)
}

// A collector sees to it that a quiet program is collected now and then, since Go measures
// its live heap at no other time.
type collector struct {
	first, latest int64         // count the cycles at the start, and at the latest look
	spent         time.Duration // is an estimate for the collections that it has asked for
}

// collectIfDue runs one collection, if there has been none since the last look and a small
// share of one processor has paid for it.
func (w *watch) collectIfDue(elapsed time.Duration) {
	const share, perCycle, perByte = 0.03, 500 * time.Microsecond, 2 * time.Nanosecond
	c := w.collector
	if c == nil {
		return
	}
	cost := perCycle + time.Duration(readMetric("/gc/scan/total:bytes")*int64(perByte))
	if readMetric(cyclesMetric) == max(c.first, c.latest) && float64(c.spent+cost) <= share*float64(elapsed) {
		runtime.GC()
		c.spent += cost
	}
	c.latest = readMetric(cyclesMetric)
}

func (c *collector) caveats(grew, named bool) []string {
	switch cycles := c.latest - c.first; {
	case grew && !named && heapdump.ProfileRate() == 0:
		return []string{"Go's objects have no lines, because runtime.MemProfileRate is zero"}
	case grew && !named:
		return []string{"no line of Go stands out among the samples; watch for longer, or lower runtime.MemProfileRate"}
	case !grew && cycles < int64(watchWindows):
		return []string{"growth in Go's heap may have been missed, because it was collected only " + units.Count(cycles, "time") + "; watch for longer"}
	}
	return nil
}
