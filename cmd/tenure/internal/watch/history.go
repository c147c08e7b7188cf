//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/plain"
)

// These bound the memory of a history.
const (
	mostPoints = 256 // in a series
	mostRows   = 64  // for the groups of one resource
)

// others stands for the groups that have no row of their own.
var others = group{Kind: "others"}

// A row follows one amount: the total of a resource, or one of its groups.
type row struct {
	group
	share
	first, previous int64     // are its amounts in the first sample, and in the one before the last
	points          []float64 // has the lowest amount in each of the history's periods
}

// label is safe to print.
func (r *row) label() string {
	if r.Name == "" {
		return plain.Text(r.Kind)
	}
	return strings.TrimPrefix(plain.Text(r.Kind)+" "+plain.Text(r.Name), " ")
}

// A history is all that is kept of the samples. When it is full, its periods double in length.
// Each keeps its lowest amount, because a leak is what raises the floor.
type history struct {
	samples int
	elapsed time.Duration // is the time of the last sample
	stride  int           // is the number of samples in a period
	times   []float64     // has the start of each period, in seconds
	totals  [resourceCount]row
	rows    [resourceCount][]*row // has the largest first
}

func (h *history) add(elapsed time.Duration, s sample) {
	h.stride = max(h.stride, 1)
	if h.samples == h.stride*mostPoints {
		h.stride *= 2
		h.times = halve(h.times)
		for r := range resourceCount {
			h.totals[r].points = halve(h.totals[r].points)
			for _, row := range h.rows[r] {
				row.points = halve(row.points)
			}
		}
	}
	for r := range resourceCount {
		total := &h.totals[r]
		total.previous, total.amount = total.amount, s.totals[r]
		h.record(total)
		h.rows[r] = chooseRows(h.rows[r], s.groups[r], len(h.times))
		for _, row := range h.rows[r] {
			h.record(row)
		}
	}
	if h.samples%h.stride == 0 {
		h.times = append(h.times, elapsed.Seconds())
	}
	h.samples++
	h.elapsed = elapsed
}

// record adds the present amount of a row to its points.
func (h *history) record(r *row) {
	if h.samples == 0 {
		r.first = r.amount
	}
	if h.samples%h.stride == 0 {
		r.points = append(r.points, float64(r.amount))
	}
	last := &r.points[len(r.points)-1]
	*last = min(*last, float64(r.amount))
}

// halve replaces each pair of points with the lower.
func halve(points []float64) []float64 {
	for i := range len(points) / 2 {
		points[i] = min(points[2*i], points[2*i+1])
	}
	return points[:len(points)/2]
}

// chooseRows returns rows for the largest groups with their present shares, and one for the rest.
// A group keeps its row against a newcomer of the same size. A new row has zero for its past periods.
func chooseRows(old []*row, groups tally, periods int) []*row {
	unseen := maps.Clone(groups)
	var rows []*row
	rest := &row{group: others}
	for _, r := range old {
		r.previous, r.share = r.amount, groups[r.group]
		delete(unseen, r.group)
		if r.group == others {
			rest = r
		} else {
			rows = append(rows, r)
		}
	}
	for g, s := range unseen {
		if s.amount > 0 {
			rows = append(rows, &row{group: g, share: s})
		}
	}
	slices.SortFunc(rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(b.amount, a.amount), len(b.points)-len(a.points), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	if len(rows) > mostRows {
		for _, r := range rows[mostRows:] {
			rest.amount += r.amount
		}
		rows = append(slices.Clone(rows[:mostRows]), rest) // The copy lets the others be collected.
	}
	for _, r := range rows {
		if r.points == nil {
			r.points = make([]float64, periods)
		}
	}
	return rows
}
