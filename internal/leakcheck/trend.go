package leakcheck

import (
	"math"
	"slices"
)

// A curve is an amount at each sample of a schedule.
type curve [len(jitter) + 1]int64

func (c curve) rise(window int) int64 { return c[window] - c[window-1] }

// gain returns how much c has grown since the warm-up.
func (s schedule) gain(c curve) int64 { return c[s.last()] - c[s.warm] }

// rate returns the growth in a step between two samples.
func (s schedule) rate(c curve, from, to int) float64 {
	return float64(c[to]-c[from]) / float64(s.ends[to]-s.ends[from])
}

// rises returns the windows after a sample in which c has grown by more than noise, and
// whether it has fallen by more than that in any.
func (s schedule) rises(c curve, after int, noise int64) (windows []int, fell bool) {
	for w := after + 1; w <= s.last(); w++ {
		if c.rise(w) > noise {
			windows = append(windows, w)
		}
		fell = fell || c.rise(w) < -noise
	}
	return windows, fell
}

// A floor is the least growth that counts in a window.
type floor struct {
	inAll   int64
	perStep float64
}

// isDense reports whether c grows in every window after the warm-up, and has not slowed
// to less than half.
func (s schedule) isDense(c curve, least floor) bool {
	for w := s.warm + 1; w <= s.last(); w++ {
		if c.rise(w) < max(least.inAll, int64(least.perStep*float64(s.length(w)))) {
			return false
		}
	}
	return 2*s.rate(c, s.last()-2, s.last()) >= s.rate(c, s.warm, s.warm+2)
}

// isStraight reports whether c grows at much the same rate in every window after the
// warm-up, as storage that is enlarged by a factor does not.
func (s schedule) isStraight(c curve) bool {
	mean := s.rate(c, s.warm, s.last())
	for w := s.warm + 1; w <= s.last(); w++ {
		if math.Abs(s.rate(c, w-1, w)-mean) > mean/4 {
			return false
		}
	}
	return true
}

const (
	longestEpisode = 300 // is how many steps may lie between two losses of a sparse leak
	sparseSteps    = 600 // is the fewest steps that hold three episodes of 200
)

// isSparse reports whether c grows now and then, by like amounts, from the start of the
// run to its end. Changes up to noise are none, and others must be at least least.
func (s schedule) isSparse(c curve, least, noise int64) bool {
	windows, fell := s.rises(c, 0, noise)
	if s.steps() < sparseSteps || fell || len(windows) < 3 {
		return false
	}
	var later []int64
	for _, w := range windows {
		if w > s.warm {
			later = append(later, c.rise(w))
		}
	}
	switch {
	case len(later) < 2 || slices.Min(later) < least || slices.Max(later) > 3*slices.Min(later):
		return false
	case len(later) == 2 && (s.measured() >= 3*longestEpisode || slices.Max(later)-slices.Min(later) > noise):
		return false // Two are enough only if they are equal, and the run had no room for a third.
	case len(windows) < s.last() && max(slices.Max(later), c.rise(1), c.rise(2)) > 2*slices.Min(later)+noise:
		return false // If some windows hold no loss, none holds more than two.
	case s.rate(c, 0, s.warm) > 2*s.rate(c, s.warm, s.last()):
		return false // It is a cache that fills ever more slowly.
	case len(windows) == s.last() && !s.isDense(c, floor{}):
		return false
	}
	return s.keepsComing(windows)
}

// keepsComing reports whether growth in those windows has no long pause, and whether the
// pause at the end of the run may be one like the others.
func (s schedule) keepsComing(windows []int) bool {
	previous := 0
	for _, w := range windows {
		if s.ends[w-1]-s.ends[previous] >= max(longestEpisode, s.steps()/4) {
			return false
		}
		previous = w
	}
	first, final := windows[0], windows[len(windows)-1]
	if final == s.last() {
		return true
	}
	// What has grown in every window and then stops is a cache that is full.
	hasPaused := final-first >= len(windows)
	pause, usualGap := s.steps()-s.ends[final], (s.ends[final]-s.ends[first-1])/(len(windows)-1)
	return hasPaused && pause <= usualGap && (final == s.last()-1 || pause < longestEpisode)
}

// isDoubling reports whether bytes is the size of storage that has only ever been
// enlarged, late in the run too, and may be so again.
func (s schedule) isDoubling(bytes curve) bool {
	const leastGain = 512
	windows, fell := s.rises(bytes, 0, 0)
	if fell || len(windows) < 2 || s.gain(bytes) < max(leastGain, bytes[s.warm]/2) {
		return false
	}
	// Had it gone on filling, it would have run out of room by the step that is due.
	final := windows[len(windows)-1]
	due := float64(s.ends[final]) * float64(bytes[final]) / float64(bytes[final-1])
	return 2*s.ends[final] > s.steps() && due >= 0.9*float64(s.steps())
}
