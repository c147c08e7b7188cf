//go:build linux && !tenure_posix

package watch

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/units"
)

// A lineView prints plain lines, for a pipe or a file.
type lineView struct{ out io.Writer }

// show prints the totals, and the groups that have changed since the sample before.
func (v lineView) show(t target, h *history) error {
	var b strings.Builder
	if h.samples == 1 {
		fmt.Fprintf(&b, "Watching process %d: %s\n", t.pid, t.command)
	}
	var totals []string
	for r := range resourceCount {
		totals = append(totals, r.String()+" "+r.amount(h.totals[r].amount))
	}
	fmt.Fprintf(&b, "%.2fs %s\n", h.elapsed.Seconds(), strings.Join(totals, ", "))
	for r := range resourceCount {
		for _, row := range h.rows[r] {
			if row.amount != row.previous {
				fmt.Fprintf(&b, "  %s %s: %s\n", r, r.amount(row.amount), row.label())
			}
		}
	}
	_, err := io.WriteString(v.out, b.String())
	return err
}

func (v lineView) finish(t target, _ *history, rep report) error {
	_, err := io.WriteString(v.out, "\n"+rep.text(t))
	return err
}

func (r report) text(t target) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Watched process %d for %s (%s)%s.\n", t.pid, timeSpan(r.elapsed.Seconds()), units.Count(int64(r.samples), "sample"),
		map[ending]string{
			endExited:    ", until it exited",
			endReused:    ", until it exited and another process took its pid; if it was restarted, watch the new pid",
			endForbidden: ", until permission to read it was withdrawn; run as root to watch it further",
		}[r.end])
	if !r.enoughSamples() {
		fmt.Fprintf(&b, "Too few samples to tell what grows, which takes %d: watch for longer, or with a shorter -interval.\n", fewestSamples)
	} else if len(r.findings) == 0 {
		b.WriteString("Nothing kept growing.\n")
	}
	for _, f := range r.findings {
		b.WriteString(f.text())
	}
	return b.String()
}

func (f finding) text() string {
	var b strings.Builder
	r := f.resource
	gain := func(g growth) string {
		return fmt.Sprintf("%s, from %s to %s", r.speed(g.rate), r.amount(g.first), r.amount(g.amount))
	}
	if f.rate > 0 {
		fmt.Fprintf(&b, "%s grew by %s\n", r, gain(f.growth))
	} else {
		fmt.Fprintf(&b, "%s stood at %s\n", r, r.amount(f.amount))
	}
	for _, g := range f.groups {
		fmt.Fprintf(&b, "  %s: %s", g.label(), gain(g))
		if g.example != "" {
			fmt.Fprintf(&b, ", such as %s", plain.Text(g.example))
		}
		b.WriteByte('\n')
	}
	ceiling := fmt.Sprintf("the limit of %s (%s)", r.amount(f.limit.Amount), f.limit.Name)
	left, meets := f.secondsLeft()
	switch {
	case f.atLimit():
		fmt.Fprintf(&b, "  That has met %s.\n", ceiling)
	case meets:
		fmt.Fprintf(&b, "  At that rate it would meet %s in %s.\n", ceiling, timeSpan(left))
	case f.rate > 0:
		b.WriteString("  No limit is set on it.\n")
	}
	return b.String()
}

// speed spells out a gain in a second, over the shortest unit of time in which it is at least one.
func (r resource) speed(rate float64) string {
	unit := "a second"
	for _, longer := range []string{"a minute", "an hour"} {
		if rate < 1 {
			rate, unit = rate*60, longer
		}
	}
	if r.inBytes() || rate >= 100 {
		return r.amount(int64(rate)) + " " + unit
	}
	return strconv.FormatFloat(rate, 'g', 3, 64) + " " + unit
}

// timeSpan spells out seconds roughly. They may be too many for a time.Duration.
func timeSpan(seconds float64) string {
	const minute, hour, day, year = 60, 60 * 60, 24 * 60 * 60, 365 * 24 * 60 * 60
	switch {
	case seconds < 10:
		return fmt.Sprintf("%.1f seconds", seconds)
	case seconds < 2*minute:
		return fmt.Sprintf("%.0f seconds", seconds)
	case seconds < 2*hour:
		return fmt.Sprintf("%.0f minutes", seconds/minute)
	case seconds < 2*day:
		return fmt.Sprintf("%.0f hours", seconds/hour)
	case seconds < year:
		return fmt.Sprintf("%.0f days", seconds/day)
	}
	return "over a year"
}
