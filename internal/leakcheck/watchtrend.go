package leakcheck

import (
	"slices"
	"time"
)

// A watch has a window for each sample of a curve. The first is warm-up.
const (
	watchWindows  = len(curve{})
	looksInWindow = 4
	allLooks      = watchWindows * looksInWindow
)

// A lookTime says when a look was taken.
type lookTime struct {
	window  int
	elapsed time.Duration
}

// levels are an amount at each look, in the order in which they were taken.
type levels [allLooks]int64

// A timeline judges levels. Its schedule's steps are milliseconds.
type timeline struct {
	schedule
	bounds [watchWindows + 1]int // holds the first look of each window
}

// newTimeline needs a look in every window.
func newTimeline(taken []lookTime) timeline {
	t := timeline{schedule: schedule{warm: 1}}
	for n, at := range taken {
		if at.window == len(t.ends) {
			milliseconds := int(at.elapsed / time.Millisecond)
			if at.window > 0 {
				milliseconds = max(milliseconds, t.ends[at.window-1]+1)
			}
			t.ends, t.bounds[at.window] = append(t.ends, milliseconds), n
		}
	}
	t.bounds[watchWindows] = len(taken)
	return t
}

// floors returns the lowest level in each window, which leaves out most of what is in flight.
func (t timeline) floors(l *levels) (c curve) {
	for w := range c {
		c[w] = slices.Min(l[t.bounds[w]:t.bounds[w+1]])
	}
	return c
}

// swing returns how far the level falls from one look to a later one, in a usual window.
func (t timeline) swing(l *levels) int64 {
	var falls curve
	for w := range falls {
		looks := l[max(t.bounds[w]-1, 0):t.bounds[w+1]]
		for i, level := range looks {
			falls[w] = max(falls[w], level-slices.Min(looks[i:]))
		}
	}
	slices.Sort(falls[:])
	return falls[len(falls)/2]
}

// grows reports whether the floor keeps rising to the end, by least in a window. It must
// rise in every window, or else in every two and by much more than the level swings.
func (t timeline) grows(l *levels, least int64) bool {
	c := t.floors(l)
	if t.isDense(c, floor{inAll: least}) {
		return true
	}
	gain, windows := t.gain(c), int64(t.last()-t.warm)
	for w := t.warm + 2; w <= t.last(); w++ {
		if rise := c[w] - c[w-2]; rise < least || 3*rise*windows < 2*gain { // That is a third of its share.
			return false
		}
	}
	return gain > 3*t.swing(l) && 2*t.rate(c, t.last()-3, t.last()) >= t.rate(c, t.warm, t.warm+3)
}

// growsInJumps reports whether a floor rises as storage does that is enlarged by a factor: with pauses,
// by ever more, and with no pause at the end that is much longer than the others.
func (t timeline) growsInJumps(l *levels, least int64) bool {
	c := t.floors(l)
	windows, fell := t.rises(c, t.warm, max(least, t.gain(c)/16))
	if fell || len(windows) < 3 {
		return false
	}
	first, final := windows[0], windows[len(windows)-1]
	// An early window may hold two jumps, so the last need only outdo one of them.
	outdoes := slices.ContainsFunc(windows, func(w int) bool { return c.rise(final) > c.rise(w) })
	hasPaused := final-first >= len(windows)
	return final >= t.last()-2 && (hasPaused && outdoes || c.rise(final) > 2*c.rise(first))
}

// gained returns how far the floor has risen since the warm-up.
func (t timeline) gained(l *levels) int64 { return t.gain(t.floors(l)) }

// grownBy returns a site that has gained so much since the warm-up.
func (t timeline) grownBy(leak Leak, class string, count, bytes int64) grown {
	leak.PerSecond, leak.BytesPerSecond = leak.setGain(count, bytes, float64(t.measured())/1000)
	return grown{Leak: leak, Class: class, series: &series{site: site{kind: leak.Kind}}}
}
