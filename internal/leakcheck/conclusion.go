package leakcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/units"
)

// A conclusion is what a growth check has found in one process. It travels as JSON.
type conclusion struct {
	Grown []grown
	Notes []string
}

// A grown is a site that has grown. Its kind says whether that is a leak or a note.
type grown struct {
	Leak
	Class string // stands in for a stack that is not known

	series *series // is nil if it does not come from the samples of this process
	lost   bool    // says that a search has found its blocks lost
}

// conclude judges the samples. The check must still be running.
func (g *growth) conclude() conclusion {
	defer g.pauseProfile()()
	notes := slices.Concat(g.notes, g.latestNotes, g.unchecked())
	if !g.canJudge() {
		return conclusion{Notes: append(notes, "growth was not judged, because that takes at least 3 steps; raise Steps")}
	}
	all := g.sortedSeries()
	replacing := g.replacingOlder(all)
	var found []grown
	for _, s := range all {
		switch {
		case s.isOlder() || replacing[s]:
		case g.leaks(s):
			found = append(found, g.grownOf(s))
		case g.doubles(s, all):
			storage := g.grownOf(s)
			storage.Kind, storage.PerStep = Doubling, 0
			found = append(found, storage)
		}
	}
	found, err := g.withLostBlocks(found, all)
	if err != nil {
		notes = append(notes, fmt.Sprintf("C heap blocks were counted, but not searched for lost ones: %v", err))
	}
	found = append(withoutSecondary(&g.config, found), g.leftToCollector()...)
	return g.workerChecks.addTo(conclusion{found, notes})
}

// sortedSeries gives the series an order, so that ties are always broken alike.
func (g *growth) sortedSeries() (all []*series) {
	names := map[*series]string{}
	for _, s := range g.series {
		if s.count != (curve{}) || s.bytes != (curve{}) {
			all, names[s] = append(all, s), fmt.Sprint(s.kind, s.class, s.latest.Stack)
		}
	}
	slices.SortFunc(all, func(a, b *series) int { return cmp.Compare(names[a], names[b]) })
	return all
}

// leaks applies the dense rule and the sparse one, with the floors of the kind.
func (g *growth) leaks(s *series) bool {
	count, bytes := floor{inAll: 1}, floor{inAll: 1}
	switch s.kind {
	case ProcessMemory:
		return g.processesLeak(s.bytes, s.byProcess, race.Enabled)
	case GoHeap: // The runtime's own pools drift.
		count, bytes = floor{2, 0.1}, floor{1 << 10, 8}
	default:
	}
	isStorage := s.kind.isHeap() && g.gain(s.count) <= 0 && !g.isStraight(s.bytes)
	if g.isDense(s.count, count) || g.isDense(s.bytes, bytes) && !isStorage {
		return true
	}
	return g.isSparse(s.count, 1, 0) && (s.kind != GoHeap || g.isExact(s))
}

// isExact reports whether a few more Go objects at a site are sure to be the program's.
// The runtime packs tiny objects into blocks that the first one pays for.
func (g *growth) isExact(s *series) bool {
	const tinyBlock = 16
	return slices.ContainsFunc(s.latest.Stack, isUsers) && g.gain(s.bytes) > tinyBlock*g.gain(s.count)
}

func (k Kind) isHeap() bool { return k == GoHeap || k == CHeap }

func (g *growth) grownOf(s *series) grown {
	if s.kind == ProcessMemory {
		s = g.growersFirst(s, race.Enabled)
	}
	return grown{Leak: g.withRates(s.latest, g.gain(s.count), g.gain(s.bytes)), Class: s.class, series: s}
}

// withRates returns leak with what it has gained since the warm-up.
func (s schedule) withRates(leak Leak, count, bytes int64) Leak {
	leak.PerStep, leak.BytesPerStep = leak.setGain(count, bytes, float64(s.measured()))
	return leak
}

// setGain makes l an entry of a report on growth, and returns its rates over so many steps or seconds.
func (l *Leak) setGain(count, bytes int64, over float64) (countRate, byteRate float64) {
	count, bytes = max(count, 0), max(bytes, 0)
	l.Stack, l.Count, l.Usage = chook.NameStatics(l.Stack), int(max(count, 1)), units.Usage{Bytes: bytes}
	return float64(count) / over, float64(bytes) / over
}

// leftToCollector returns what finalizers have released since the warm-up.
func (g *growth) leftToCollector() (found []grown) {
	if !g.alone() {
		return nil
	}
	items := slices.DeleteFunc(append(collectedBlocks(g.warmSerial), g.finalized...), g.config.ignores)
	for _, leak := range largestFirst(items) {
		found = append(found, grown{Leak: g.withRates(leak, int64(leak.Count), leak.bytes())})
	}
	return found
}

// report words a conclusion. Kinds that are only noted go among the notes.
func (c conclusion) report(config *Config) (r Report) {
	slices.SortStableFunc(c.Grown, func(a, b grown) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.BytesPerStep, a.BytesPerStep), cmp.Compare(b.PerStep, a.PerStep),
			cmp.Compare(b.BytesPerSecond, a.BytesPerSecond), cmp.Compare(b.PerSecond, a.PerSecond))
	})
	var remarks, entries []Leak
	for _, found := range c.Grown {
		switch {
		case slices.Contains(config.Without, found.Kind):
		case config.severity(found.Kind) == failing || slices.Contains(countedInGrowth(), found.Kind):
			r.Leaks = append(r.Leaks, found.Leak)
		default:
			remarks = append(remarks, found.Leak)
		}
		if found.Kind == Entry || found.Kind == Scope {
			entries = append(entries, found.Leak)
		}
	}
	r.Notes = slices.Concat(notesOf(remarks), c.Notes, missingLines(entries))
	return r
}

// rank puts heap blocks last: where anything else leaks, they often come with it.
func (l Leak) rank() int {
	if l.Kind.isHeap() {
		return 1
	}
	return 0
}
