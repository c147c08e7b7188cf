//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"slices"
	"time"
)

// A report is what a watch concludes.
type report struct {
	end      ending
	elapsed  time.Duration
	samples  int
	findings []finding
}

// A finding is a resource that grew as a whole or in one of its groups, or that is at its limit.
type finding struct {
	resource resource
	growth            // is of the total
	groups   []growth // has the fastest first
	limit    limit
}

// A growth is a row with its gain in a second.
type growth struct {
	*row
	rate float64
}

func newReport(h *history, limits [resourceCount]limit, end ending, elapsed time.Duration) report {
	rep := report{end: end, elapsed: elapsed, samples: h.samples}
	// A process often gives back what it has leaked as it exits, so its last moments do not count.
	n := len(h.times)
	if end == endExited || end == endReused {
		n = max(n-1-n/20, min(n, fewestSamples))
	}
	for r := range resourceCount {
		if r == resident { // It also rises as files are read, and the kernel can drop those pages.
			continue
		}
		rateOf := func(points []float64) float64 { return growthRate(h.times[:n], points[:n], r.leastGrowth()) }
		f := finding{resource: r, growth: growth{&h.totals[r], rateOf(h.totals[r].points)}, limit: limits[r]}
		var gained, lost float64
		for _, row := range h.rows[r] {
			if rate := rateOf(row.points); rate > 0 {
				f.groups = append(f.groups, growth{row, rate})
				gained += rate
			} else {
				lost += rateOf(negated(row.points))
			}
		}
		slices.SortStableFunc(f.groups, func(a, b growth) int { return cmp.Compare(b.rate, a.rate) })
		// Noise in other groups can hide a leak from the total. But items that only move between
		// groups, as sockets do between states, bring the limit no nearer.
		if f.rate == 0 && lost < gained/2 {
			f.rate = gained - lost
		}
		if f.rate > 0 || len(f.groups) > 0 || f.atLimit() {
			rep.findings = append(rep.findings, f)
		}
	}
	return rep
}

func negated(points []float64) []float64 {
	mirror := make([]float64, len(points))
	for i, point := range points {
		mirror[i] = -point
	}
	return mirror
}

func (r report) enoughSamples() bool { return r.samples >= fewestSamples }

// atLimit catches a leak that has stopped growing only because it can get no more.
func (f finding) atLimit() bool {
	return f.limit.Amount > 0 && f.amount >= f.limit.Amount-f.limit.Amount/100
}

// secondsLeft returns the time until the limit is met, if it ever will be.
func (f finding) secondsLeft() (seconds float64, ok bool) {
	if f.atLimit() || f.limit.Amount == 0 || f.rate == 0 {
		return 0, f.atLimit()
	}
	return float64(f.limit.Amount-f.amount) / f.rate, true
}
