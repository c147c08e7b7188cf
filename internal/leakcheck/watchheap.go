package leakcheck

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// A watchedHeap is Go's heap or C's. Samples are too noisy to say whether it grows, so the
// allocator's own total decides that, and the samples only say where.
type watchedHeap struct {
	kind Kind
	rate int64 // is how many bytes a sample stands for
	// read returns the total, and passes on each site's estimate.
	read func(each func(site heapSite, count, bytes int64)) int64
	// caveats returns the notes, given whether the heap has grown and whether that has a line.
	caveats func(grew, named bool) []string

	total levels
	sites map[heapSite]*heapLevels
}

// A heapSite is comparable. Its stack is nil if the memory is not the program's doing.
type heapSite interface{ Stack() []origin.Frame }

// heapLevels are kept small, since they are themselves in Go's heap.
type heapLevels struct {
	bytes    levels
	meanSize float64 // is that of its objects at the latest sighting
}

// heapFloor is the growth of a heap that counts, in one window. The watch itself, and the
// pools of the runtime and of malloc, take less.
const heapFloor = 64 << 10

func (h *watchedHeap) sample(n int) {
	h.total[n] = h.read(func(site heapSite, count, bytes int64) {
		s := h.sites[site]
		if s == nil {
			s = new(heapLevels)
			h.sites[site] = s
		}
		s.bytes[n] += bytes
		s.meanSize = float64(bytes) / float64(max(count, 1))
	})
}

func (h *watchedHeap) grows(t timeline) bool {
	return t.grows(&h.total, heapFloor) || t.growsInJumps(&h.total, heapFloor)
}

// conclude is given what has been found so far, which may account for some of the heap.
func (h *watchedHeap) conclude(t timeline, config *Config, others []grown) (found []grown, notes []string) {
	if !h.grows(t) {
		notes = h.caveats(false, false)
		const notable = 4 << 20
		if gain := t.gained(&h.total); gain >= max(notable, t.floors(&h.total)[t.warm]/4) {
			notes = append(notes, fmt.Sprintf("%s has gained %s, but not steadily; if that is no warm-up, a second watch will show it again",
				heapNames[h.kind], units.Bytes(gain)))
		}
		return nil, notes
	}
	total, excused := t.gained(&h.total), int64(0)
	for site, s := range h.sites {
		if !h.sharesIn(t, t.floors(&s.bytes), total) {
			continue
		}
		stack, gain := site.Stack(), t.gained(&s.bytes)
		if stack == nil || config.ignoresStack(stack) {
			excused += gain
			continue
		}
		count := int64(math.Round(float64(gain) / max(s.meanSize, 1)))
		if 2*s.meanSize > float64(t.floors(&s.bytes)[t.last()]) { // It is one block that is being enlarged.
			count = 0
		}
		f := t.grownBy(Leak{Kind: h.kind, Stack: stack}, "", count, gain)
		found = mergeSite(found, f)
	}
	slices.SortFunc(found, func(a, b grown) int { return cmp.Compare(b.Usage.Bytes, a.Usage.Bytes) })
	if len(found) > 0 {
		return found, h.caveats(true, true)
	}
	if excused > 0 { // The estimate may be short by three standard deviations.
		excused += int64(3 * math.Sqrt(float64(total)*float64(h.rate)))
	}
	const perThing = 16 << 10 // This allows for the buffers that come with a connection, a goroutine or a FILE.
	for _, other := range others {
		if !other.Kind.isHeap() {
			excused += perThing * int64(other.Count)
		}
	}
	if 2*excused >= total {
		return nil, h.caveats(false, false)
	}
	return []grown{t.grownBy(Leak{Kind: h.kind}, "", 0, total)}, h.caveats(true, false)
}

// sharesIn reports whether a site's estimates rise as a fair part of the total's gain would.
// Those of a large cache wander up and down, and those of a site that replaces blocks which
// are older than the profile may rise by more than the total.
func (h *watchedHeap) sharesIn(t timeline, c curve, total int64) bool {
	const leastShare = 20
	gain, middle := t.gain(c), c[(t.warm+t.last())/2]
	var fallen int64
	for w := t.warm + 1; w <= t.last(); w++ {
		fallen += max(-c.rise(w), 0)
	}
	return c[t.warm] < middle && middle < c[t.last()] && 5*fallen <= gain && leastShare*gain >= total && gain <= 2*total+8*h.rate
}

// heapGrowth returns what the heaps have gained, whether or not that is to be reported.
func (w *watch) heapGrowth(t timeline) (bytes int64) {
	for _, h := range w.heaps {
		if h.grows(t) {
			bytes += t.gained(&h.total)
		}
	}
	return bytes
}
