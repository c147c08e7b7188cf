package leakcheck

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/internal/chook"
)

// withLostBlocks adds the C sites that have lost blocks in more than one window, whatever
// their trend, and takes out those whose blocks hang from a lost one.
func (g *growth) withLostBlocks(found []grown, all []*series) ([]grown, error) {
	if !slices.ContainsFunc(all, g.gainsBlocksRepeatedly) {
		return found, nil // Only a run with suspects pays for a search.
	}
	groups, err := chook.Current.Lost(chook.Search{Since: g.warmSerial, Collect: func() { g.collect() }})
	var items []item
	for _, lost := range groups {
		items = append(items, itemOf(CHeap, lost))
	}
	lost, roots := group(items)
	found = slices.DeleteFunc(found, func(f grown) bool { return g.isAllLost(f, lost) })
	for _, root := range roots {
		s := g.series[siteOf(item{kind: CHeap, stack: root.Stack})]
		ignored := g.config.ignoresStack(root.Stack)
		if !ignored && (s == nil || root.Count < 2 || !g.gainsBlocksRepeatedly(s)) {
			continue
		}
		found = withoutChildren(found, root)
		if !ignored && !slices.ContainsFunc(found, func(f grown) bool { return f.series == s }) {
			found = append(found, g.lostAt(s, root))
		}
	}
	return found, err
}

// lostAt returns the entry for the roots that a site has lost. The last few may still be
// within reach of a variable, so the site's own count is taken if it is only a little more.
func (g *growth) lostAt(s *series, root *Leak) grown {
	count, bytes := int64(root.Count), root.Usage.Bytes
	if all := g.gain(s.count); all > count && all-count <= 1+count/16 {
		count, bytes = all, bytes+bytes/count*(all-count)
	}
	return grown{Leak: g.withRates(*root, count, bytes), series: s, lost: true}
}

func (g *growth) gainsBlocksRepeatedly(s *series) bool {
	windows, _ := g.rises(s.count, g.warm, 0)
	return s.kind == CHeap && len(windows) >= 2 && g.gain(s.count) >= 2
}

// isAllLost reports whether the search has accounted for most of a site's growth. If not,
// the site also piles up blocks that are reachable, and its own count is the one to give.
func (g *growth) isAllLost(f grown, lost map[site]*Leak) bool {
	root := lost[f.series.site]
	return root != nil && root.Count >= 2 && g.gainsBlocksRepeatedly(f.series) && 2*root.Usage.Bytes >= f.Usage.Bytes
}

// withoutChildren takes out the sites that the blocks under root account for. A search
// gives only their number and size, so the sites whose stacks are most like root's go first.
func withoutChildren(found []grown, root *Leak) []grown {
	slices.SortStableFunc(found, func(a, b grown) int {
		return cmp.Compare(commonOuterFrames(b.Stack, root.Stack), commonOuterFrames(a.Stack, root.Stack))
	})
	blocks, bytes := root.Usage.Resources-root.Count, root.Usage.Bytes
	var kept []grown
	for _, f := range found {
		// An object that was half built when the warm-up ended makes the counts differ a little.
		if f.Kind == CHeap && !f.lost && blocks > 0 && f.Count-f.Count/8 <= blocks && f.Usage.Bytes-f.Usage.Bytes/8 <= bytes {
			blocks, bytes = blocks-f.Count, bytes-f.Usage.Bytes
		} else {
			kept = append(kept, f)
		}
	}
	return kept
}
