package leakcheck

import "slices"

// Doubling is storage that is still being enlarged late in a growth check.
const Doubling Kind = "doubling"

// doubling only words its kind, which is a verdict on what the other detectors measure.
var doubling = detector{
	what: "doubling storage", growthOnly: true,
	kinds: map[Kind]wording{
		Doubling: {"buffer", "still doubling late in the run",
			"if it is only ever added to, bound it or reuse it; if it fills later, raise Steps or pass IgnoreFunction", noted},
	},
	begin: withoutBaseline(gainedNothing),
}

// doubles reports whether a site is storage that grows in size and not in number.
func (g *growth) doubles(s *series, all []*series) bool {
	if s.kind == ProcessMemory || g.gain(s.count) > 0 || !g.isDoubling(s.bytes) {
		return false
	}
	return !slices.ContainsFunc(all, func(elements *series) bool { return g.isIndexOf(s, elements) })
}

// isIndexOf reports whether storage may be the map or slice of a cache that has filled
// with those elements: it is no larger than they call for, and has stopped with them.
func (g *growth) isIndexOf(storage, elements *series) bool {
	const largestSlot = 256 // This allows for a key, a pointer and spare room.
	filling, fell := g.rises(elements.count, 0, 0)
	if elements.isOlder() || fell || len(filling) == 0 || storage.bytes[g.last()] > largestSlot*elements.count[g.last()] {
		return false
	}
	hasSlowed := 2*g.rate(elements.count, g.last()-1, g.last()) < g.rate(elements.count, 0, g.warm)
	enlarged, _ := g.rises(storage.bytes, 0, 0)
	// Deleted keys take up room in a Go map, so that of a full cache may grow once more.
	return hasSlowed && (slices.Max(enlarged) <= slices.Max(filling) || storage.maker&mapGrowth != 0)
}
