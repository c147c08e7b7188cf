package leakcheck

import (
	"slices"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/units"
)

// Lasting lists the kinds that the end of the process does not release.
var Lasting = []Kind{Process, Descendant, Segment, SharedName, TempFile}

// isLost reports whether an item is a fault even in a process that is about to end: either
// the program can no longer reach it, or it will outlive the program.
func isLost(it item) bool {
	return it.forgotten || it.kind == CHeap || it.kind == Thread || it.kind == Collected || slices.Contains(Lasting, it.kind)
}

// StartForProgram begins a check of a whole program, to be ended by FinishAtExit.
func StartForProgram(config Config) *Check {
	return (&Check{config: config, untilExit: true}).start(true)
}

// FinishAtExit is Finish for a process that is about to end. It tells what has been lost from
// what is merely still held, which is no fault.
func (c *Check) FinishAtExit() (lost Report, held []Leak) {
	defer c.stop()
	collectAll() // This shows which descriptors and mappings the program has dropped.
	f := c.find()
	var stillHeld []item
	f.items = slices.DeleteFunc(fold(f.items), func(it item) bool {
		if !isLost(it) {
			stillHeld = append(stillHeld, it)
		}
		return !isLost(it)
	})
	return c.reportOf(f), largestFirst(append(stillHeld, c.reachableBlocks()...))
}

// reachableBlocks returns the C blocks that a search has left on record, by the call from Go that made them.
func (c *Check) reachableBlocks() (items []item) {
	live, _ := chook.Current.Heap()
	for _, site := range live {
		firstGo := slices.IndexFunc(site.Stack, origin.Frame.IsGo)
		it := blocksItem(site.Blocks, site.Bytes, site.Stack)
		if firstGo > 0 && slices.ContainsFunc(site.Stack, isUsers) && !c.config.ignores(it) {
			it.stack = site.Stack[firstGo-1:]
			items = append(items, it)
		}
	}
	return items
}

// HeldLines words what a process still held at its exit, in one line for each place.
func HeldLines(held []Leak) (lines []string) {
	const most = 12
	for i, h := range held {
		if i == most {
			return append(lines, "and the like at "+units.Count(int64(len(held)-most), "more place"))
		}
		line := units.Count(int64(h.Count), wordingOf(h.Kind).noun)
		if weight := h.weight(); weight != (units.Usage{}) {
			line += " (" + weight.String() + ")"
		}
		if len(h.Names) > 0 {
			line += ": " + plain.Text(h.Names[0])
		}
		if len(h.Names) > 1 {
			line += ", among others"
		}
		if len(h.Stack) > 0 {
			line += ", made by " + plain.Text(h.Culprit().String())
		}
		lines = append(lines, line)
	}
	return lines
}
