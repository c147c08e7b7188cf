package leakcheck

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tenure/tenure/internal/origin"
)

// A cache that was full to begin with seems to grow, since its new blocks are counted and
// the older ones that they replace are not. So what has been freed is shared out among the
// sites that have grown, each byte once, and the likeliest pairs first.

// olderClass marks the series of Go objects that are older than the check. The C heap has
// such a series for each stack that frees, which falls below zero.
const olderClass = "older than the check"

func (s *series) isOlder() bool {
	return s.class == olderClass || s.kind == CHeap && s.stack[0].Function == "free"
}

// A share is the bytes that a site has gained or shed, in blocks of about one size.
type share struct {
	*series
	size, left int64
}

// replacingOlder returns the heap sites whose growth is matched by the freeing of others.
func (g *growth) replacingOlder(all []*series) map[*series]bool {
	gained, shed := g.shares(all)
	type pair struct {
		gained, shed *share
		distance     float64
	}
	var pairs []pair
	for _, a := range gained {
		for _, b := range shed {
			if distance, possible := distanceOf(a, b); possible {
				pairs = append(pairs, pair{a, b, distance})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.distance, b.distance) })
	matched := map[*series]int64{}
	for _, p := range pairs {
		n := min(p.gained.left, p.shed.left)
		p.gained.left, p.shed.left = p.gained.left-n, p.shed.left-n
		matched[p.gained.series] += n
	}
	replacing := map[*series]bool{}
	for s, n := range matched {
		replacing[s] = n > 0 && 4*n >= 3*g.weight(s)
	}
	return replacing
}

// weight returns the bytes that a site has gained. Those of the C heap are rounded up as
// glibc does, because only that size is known of an older block.
func (g *growth) weight(s *series) int64 {
	const leastChunk = 3 * int64(wordSize)
	if s.kind == CHeap && !s.isOlder() && g.gain(s.count) > 0 {
		return max(g.gain(s.bytes), leastChunk*g.gain(s.count))
	}
	return g.gain(s.bytes)
}

func (g *growth) shares(all []*series) (gained, shed []*share) {
	add := func(s *series, size, change int64, bytes curve) {
		var negated curve
		for n, amount := range bytes {
			negated[n] = -amount
		}
		// What goes all at once, or comes and goes, is not being replaced.
		falls, rose := g.rises(negated, g.warm, 0)
		switch {
		case change > 0 && !s.isOlder():
			gained = append(gained, &share{s, size, change})
		case change < 0 && len(falls) >= 2 && (s.isOlder() || !rose):
			shed = append(shed, &share{s, size, -change})
		}
	}
	for _, s := range all {
		if blocks := g.gain(s.count); s.kind == CHeap && blocks != 0 {
			add(s, max(g.weight(s)/blocks, 1), g.weight(s), s.bytes)
		}
		for _, size := range slices.Sorted(maps.Keys(s.bySize)) {
			add(s, size, g.gain(*s.bySize[size]), *s.bySize[size])
		}
	}
	return gained, shed
}

// distanceOf says how unlikely it is that one share replaces another. Frames in common
// count for most, then the size of the blocks, and then their number.
func distanceOf(gained, shed *share) (distance float64, possible bool) {
	if gained.kind != shed.kind {
		return 0, false
	}
	ratio := func(a, b int64) float64 { return float64(max(a, b)) / float64(min(a, b)) }
	distance = 100*math.Log2(ratio(gained.size, shed.size)) + 1 - 1/ratio(gained.left, shed.left)
	possible = ratio(gained.size, shed.size) <= 2
	if gained.kind == GoHeap {
		return distance, possible // Nothing tells where a Go object was dropped.
	}
	stack := gained.latest.Stack
	common := commonOuterFrames(stack, shed.latest.Stack)
	sameCCall := common > 0 && !stack[len(stack)-common].IsGo()
	return distance - 1000*float64(common), possible || sameCCall
}

// commonOuterFrames counts the functions that two stacks pass through before they part.
func commonOuterFrames(a, b []origin.Frame) (n int) {
	for n < min(len(a), len(b)) {
		x, y := a[len(a)-1-n], b[len(b)-1-n]
		if x != y && (x.Function == "" || x.Function != y.Function) {
			break
		}
		n++
	}
	return n
}
