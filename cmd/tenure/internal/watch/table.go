//go:build linux && !tenure_posix

package watch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// table lays out a history in at most height lines of at most width cells.
func table(t target, h *history, width, height int) []string {
	// The names come last, so that no guess at the width of a character can upset the columns.
	format := func(now, change, trend, name string) string {
		var columns string
		switch {
		case width >= 64:
			columns = fmt.Sprintf("%10s %11s  %-*s  ", now, change, trendWidth(width), trend)
		case width >= 32:
			columns = fmt.Sprintf("%10s %-*s ", now, trendWidth(width), trend)
		default:
			columns = now + " "
		}
		return shorten(columns+shorten(name, width-cells(columns)), width)
	}
	line := func(r resource, row *row, name string) string {
		return format(r.amount(row.amount), r.change(row.amount-row.first), sparkline(row.points, trendWidth(width), r.leastGrowth()), name)
	}

	var lines []string
	if height >= int(resourceCount)+2 {
		title := fmt.Sprintf("process %d, %s: %s", t.pid, h.elapsed.Truncate(time.Second), t.command)
		lines = append(lines, shorten(title, width), format("NOW", "CHANGE", "TREND", "WHAT"))
	}
	shown, hidden := rowsToShow(h, height-len(lines)-int(resourceCount))
	for r := range resourceCount {
		name := r.String()
		if hidden[r] > 0 && width >= 64 {
			name += fmt.Sprintf(" (%d more not shown)", hidden[r])
		}
		lines = append(lines, line(r, &h.totals[r], name))
		for _, row := range h.rows[r] {
			if shown[row] {
				lines = append(lines, line(r, row, "  "+row.label()))
			}
		}
	}
	return lines[:min(len(lines), height)]
}

func trendWidth(width int) int { return min(width/5, 24) }

// rowsToShow picks as many groups as there is room for, those that have gained most first.
// It also counts the others for each resource.
func rowsToShow(h *history, room int) (shown map[*row]bool, hidden [resourceCount]int) {
	type candidate struct {
		resource resource
		row      *row
		gain     float64
	}
	var all []candidate
	for r := range resourceCount {
		for _, row := range h.rows[r] {
			if row.amount > 0 || row.first > 0 {
				all = append(all, candidate{r, row, math.Trunc(float64(row.amount-row.first) / r.leastGrowth())})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.gain, a.gain) })
	shown = map[*row]bool{}
	for i, c := range all {
		if i < room {
			shown[c.row] = true
		} else {
			hidden[c.resource]++
		}
	}
	return shown, hidden
}

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline draws all the points in at most width cells. Its full height stands for at least
// leastSpan, so that a trifle does not look like a climb.
func sparkline(points []float64, width int, leastSpan float64) string {
	means := make([]float64, min(width, len(points)))
	if len(means) == 0 {
		return ""
	}
	for i := range means {
		means[i] = mean(points[i*len(points)/len(means) : (i+1)*len(points)/len(means)])
	}
	low := slices.Min(means)
	span := max(slices.Max(means)-low, leastSpan)
	var b strings.Builder
	for _, m := range means {
		b.WriteRune(bars[int(math.Round((m-low)/span*float64(len(bars)-1)))])
	}
	return b.String()
}
