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

// A finding is a resource that grew, or that is at its limit.
type finding struct {
	resource resource
	growth            // is of the total, and has the sum of the groups' rates if only they are clear of the noise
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
	for r := range resourceCount {
		if r == resident { // It also rises as files are read, and the kernel can drop those pages.
			continue
		}
		judge := func(row *row) growth { return growth{row, growthRate(h.times, row.points, r.leastGrowth())} }
		f := finding{resource: r, growth: judge(&h.totals[r]), limit: limits[r]}
		sum := 0.0
		for _, row := range h.rows[r] {
			if g := judge(row); g.rate > 0 {
				f.groups = append(f.groups, g)
				sum += g.rate
			}
		}
		slices.SortStableFunc(f.groups, func(a, b growth) int { return cmp.Compare(b.rate, a.rate) })
		// Items that only move between groups, as sockets do between states, leave the total on its floor.
		if f.rate == 0 && sum > 0 && float64(f.amount) > slices.Min(f.points) {
			f.rate = sum
		}
		if f.rate > 0 || f.atLimit() {
			rep.findings = append(rep.findings, f)
		}
	}
	return rep
}

func (r report) enoughSamples() bool { return r.samples >= fewestSamples }

// atLimit catches a leak that has stopped growing only because it can get no more.
func (f finding) atLimit() bool {
	return f.limit.Amount > 0 && f.amount >= f.limit.Amount-f.limit.Amount/100
}

// secondsLeft is the time until the limit is met, for a finding that has one.
func (f finding) secondsLeft() float64 {
	if f.atLimit() {
		return 0
	}
	return float64(f.limit.Amount-f.amount) / f.rate
}
