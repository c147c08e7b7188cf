package leakcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// A growth check divides its steps into windows. The first are warm-up, and a site
// has leaked only if it grows in every one of the rest.
const (
	windows       = 8
	warmUpWindows = 2
)

// A series is how much one site has grown in each window.
type series struct {
	last         Leak // is the latest sighting
	count, bytes [windows]int64
}

type growth struct {
	*Check
	series map[site]*series
}

// MeasureGrowth calls step again and again, and reports what piles up. test is nil
// unless it runs in parallel with others. The error is for bad arguments only.
func MeasureGrowth(config Config, test *origin.Test, step func()) (Report, error) {
	if step == nil {
		return Report{}, fmt.Errorf("the step: %w", errs.ErrNilFunc)
	}
	if config.Steps < 1 {
		return Report{}, fmt.Errorf("option Steps is %d; ask for one or more", config.Steps)
	}
	g := growth{&Check{config: config, test: test, growth: true}, map[site]*series{}}
	if test != nil {
		g.notes = append(g.notes, "only entries were checked for growth, because the rest cannot tell parallel tests apart")
	}
	g.start(true)
	defer g.stop()

	perWindow := (config.Steps-1)/windows + 1
	var notes []string
	for window := range windows {
		takeSteps(perWindow, step)
		if window >= warmUpWindows-1 {
			notes = g.sample(window)
		}
	}
	return g.report(perWindow, notes), nil
}

// takeSteps is where the user's part of a stack begins.
func takeSteps(n int, step func()) {
	for range n {
		step()
	}
}

// sample ends one window and begins the next. Measuring the Go heap takes a
// collection, which closes forgotten files, so the rest is measured on both sides
// of that.
func (g growth) sample(window int) (notes []string) {
	f := g.look(quiet, nil)
	g.record(f, window, 1)
	if g.alone() {
		heap := g.look(collecting, nil)
		g.record(heap, window, 1)
		g.record(heap, window+1, -1)
		f = g.look(quiet, nil)
	}
	g.record(f, window+1, -1)
	return f.notes
}

func (g growth) record(f *findings, window int, sign int64) {
	if window >= windows {
		return
	}
	g.explain(f)
	groups, _ := group(fold(f.items))
	for key, leak := range groups {
		s := g.series[key]
		if s == nil {
			s = new(series)
			g.series[key] = s
		}
		s.last = *leak
		s.count[window] += sign * int64(leak.size())
		s.bytes[window] += sign * leak.bytes()
	}
}

// steady returns the total growth, and whether it is at least floor in every
// window and is keeping up.
func steady(all [windows]int64, floor int64) (total int64, ok bool) {
	deltas := all[warmUpWindows:]
	for _, d := range deltas {
		total += d
	}
	n := len(deltas)
	return total, slices.Min(deltas) >= floor && 2*(deltas[n-1]+deltas[n-2]) >= deltas[0]+deltas[1]
}

// olderClass marks the series that counts, in its bytes, how much that is older than
// the check has been freed: blocks for the C heap, and bytes for Go's.
const olderClass = "older than the check"

// replacesOlder reports whether a heap site's growth is matched, window by window, by
// the freeing of older memory. That is a cache which was full to begin with.
func (g growth) replacesOlder(kind Kind, s *series) bool {
	freed, grown := g.series[site{kind: kind, class: olderClass}], s.bytes
	if kind == CHeap {
		grown = s.count
	}
	for window := warmUpWindows; window < windows && freed != nil; window++ {
		if grown[window] <= 0 || 4*freed.bytes[window] < 3*grown[window] {
			return false
		}
	}
	return freed != nil
}

// processFloor is the growth of a process that counts, in one window. Less may be a
// collected heap that has not yet reached its first collection.
const processFloor = 1 << 20

func (g growth) report(perWindow int, notes []string) Report {
	steps := float64(perWindow * (windows - warmUpWindows))
	r := Report{Notes: slices.Concat(g.notes, notes)}
	for key, s := range g.series {
		countFloor, bytesFloor := int64(1), int64(1)
		switch key.kind {
		case GoHeap: // The runtime's own pools drift.
			countFloor, bytesFloor = int64(max(perWindow/10, 2)), int64(max(8*perWindow, 1<<10))
		case ProcessMemory:
			bytesFloor = processFloor
		default:
		}
		count, countSteady := steady(s.count, countFloor)
		bytes, bytesSteady := steady(s.bytes, bytesFloor)
		if (countSteady || bytesSteady) && key.class != olderClass && !g.replacesOlder(key.kind, s) {
			leak := s.last
			leak.Count, leak.Usage = int(max(count, 1)), units.Usage{Bytes: max(bytes, 0)}
			leak.PerStep, leak.BytesPerStep = float64(max(count, 0))/steps, float64(max(bytes, 0))/steps
			r.Leaks = append(r.Leaks, leak)
		}
	}
	// Entries take Go memory too, which is no second leak.
	if slices.ContainsFunc(r.Leaks, func(l Leak) bool { return l.Kind == Entry || l.Kind == Scope }) {
		r.Leaks = slices.DeleteFunc(r.Leaks, func(l Leak) bool { return l.Kind == GoHeap })
	}
	slices.SortFunc(r.Leaks, func(a, b Leak) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.BytesPerStep, a.BytesPerStep),
			cmp.Compare(b.PerStep, a.PerStep), cmp.Compare(fmt.Sprint(a.Stack, a.Names), fmt.Sprint(b.Stack, b.Names)))
	})
	return r
}

// rank puts heap blocks last: where anything else leaks, they are often its echo.
func (l Leak) rank() int {
	if l.Kind == GoHeap || l.Kind == CHeap {
		return 1
	}
	return 0
}
