package lifecycle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/errs"
)

// A growth check divides its steps into windows. The first are warm-up, and a site
// has leaked only if it grows in every one of the rest.
const (
	windows       = 8
	warmUpWindows = 2
	defaultSteps  = 1200
)

// Steps sets how many times a growth check calls its function, rounded up to a
// multiple of eight. The default is 1,200. Take fewer for a slow step, and more
// for a cache that is still filling in the last eighth.
func Steps(n int) CheckOption { return checkOption(func(c *checkConfig) { c.steps = n }) }

// AssertNoGrowth fails the test if something piles up with each call of step, even
// if it would be freed in the end: entries, descriptors, mappings, children, the Go
// heap, the private memory of owned processes, and with package ctrace the C heap.
// The report gives the amount a step for each site.
//
// It calls step a fixed number of times (see [Steps]) on the caller's goroutine, so
// that MPI ranks stay in step. The first quarter is warm-up. A site is reported
// only if it grows in each of the six eighths that follow, and is not slowing to
// less than half, so a bounded cache or noise is not. Nor is a slice or map whose
// own storage doubles now and then, though what its elements point to is.
//
// In a parallel test only entries are checked.
func AssertNoGrowth(t TestingT, step func(), opts ...CheckOption) {
	t.Helper()
	c := &Check{config: newCheckConfig(opts)}
	if recordOf(reflect.ValueOf(t)).parallel() {
		c.test = identify(t)
		defer c.test.end()
		c.notes = append(c.notes, "only entries were checked for growth, because the rest cannot tell parallel tests apart")
	}
	if report, err := c.measureGrowth(step); err != nil {
		t.Errorf("AssertNoGrowth: %v", err)
	} else {
		tell(t, report)
	}
}

// CheckGrowth is [AssertNoGrowth] for a program that is not a test. The error is for
// bad arguments only.
func CheckGrowth(step func(), opts ...CheckOption) (Report, error) {
	return (&Check{config: newCheckConfig(opts)}).measureGrowth(step)
}

// A series is how much one site has grown in each window.
type series struct {
	last         Leak // the latest sighting
	count, bytes [windows]int64
}

type growth struct {
	*Check
	series     map[site]*series
	heapStacks map[[32]uintptr][]Frame
}

func (c *Check) measureGrowth(step func()) (Report, error) {
	if step == nil {
		return Report{}, fmt.Errorf("the step: %w", errs.ErrNilFunc)
	}
	if c.config.steps < 1 {
		return Report{}, fmt.Errorf("option Steps is %d; ask for one or more", c.config.steps)
	}
	whole := c.test == nil
	c.start(whole, whole)
	defer c.stop()
	if whole {
		chook.Current.Begin(true)
		defer chook.Current.End(true)
		defer profileEveryAllocation()()
		if !chook.Imported {
			c.notes = append(c.notes, `the C heap was not checked; for that, import _ "`+modulePrefix+`lifecycle/ctrace"`)
		}
	}

	g, perWindow := growth{c, map[site]*series{}, map[[32]uintptr][]Frame{}}, (c.config.steps-1)/windows+1
	var notes []string
	for window := range windows {
		for range perWindow {
			step()
		}
		if window >= warmUpWindows-1 {
			notes = g.sample(window)
		}
	}
	return g.report(perWindow, notes), nil
}

// sample ends one window and begins the next. Measuring the Go heap takes a
// collection, which closes forgotten files, so the rest is measured on both sides
// of that.
func (g growth) sample(window int) (notes []string) {
	f := g.lookAround()
	g.record(f, window, 1)
	if g.test == nil {
		heap := g.lookAtGoHeap()
		g.record(heap, window, 1)
		g.record(heap, window+1, -1)
		f = g.lookAround()
	}
	g.record(f, window+1, -1)
	return f.notes
}

func (g growth) lookAround() *findings {
	f := g.look()
	if g.test == nil {
		g.lookAtCHeap(f)
		g.lookAtProcesses(f)
	}
	return f
}

func (g growth) record(f *findings, window int, sign int64) {
	if window >= windows {
		return
	}
	for key, leak := range f.groups {
		s := g.series[key]
		if s == nil {
			s = new(series)
			g.series[key] = s
		}
		s.last = *leak
		s.count[window] += sign * int64(leak.size())
		s.bytes[window] += sign * (leak.Usage.Bytes + leak.Usage.FileBytes)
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

// processFloor is the growth of a process that counts, in one window. Less may be a
// collected heap that has not yet reached its first collection.
const processFloor = 1 << 20

func (g growth) report(perWindow int, notes []string) Report {
	steps := float64(perWindow * (windows - warmUpWindows))
	r := Report{Version: formatVersion, Notes: slices.Concat(g.notes, notes)}
	for key, s := range g.series {
		countFloor, bytesFloor := int64(1), int64(1)
		switch key.kind {
		case LeakGoHeap: // the runtime's own pools drift
			countFloor, bytesFloor = int64(max(perWindow/10, 2)), int64(max(8*perWindow, 1<<10))
		case LeakProcessMemory:
			bytesFloor = processFloor
		default:
		}
		count, countSteady := steady(s.count, countFloor)
		bytes, bytesSteady := steady(s.bytes, bytesFloor)
		if (countSteady || bytesSteady) && key.class != olderClass && !g.replacesOlder(key.kind, s) {
			leak := s.last
			leak.Count, leak.Usage = int(max(count, 1)), Usage{Bytes: max(bytes, 0)}
			leak.PerStep, leak.BytesPerStep = float64(max(count, 0))/steps, float64(max(bytes, 0))/steps
			r.Leaks = append(r.Leaks, leak)
		}
	}
	// Entries take Go memory too, which is no second leak.
	if slices.ContainsFunc(r.Leaks, func(l Leak) bool { return l.Kind == LeakEntry || l.Kind == LeakScope }) {
		r.Leaks = slices.DeleteFunc(r.Leaks, func(l Leak) bool { return l.Kind == LeakGoHeap })
	}
	slices.SortFunc(r.Leaks, func(a, b Leak) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.BytesPerStep, a.BytesPerStep),
			cmp.Compare(b.PerStep, a.PerStep), cmp.Compare(fmt.Sprint(a.Stack, a.Names), fmt.Sprint(b.Stack, b.Names)))
	})
	return r
}

// rank puts heap blocks last: where anything else leaks, they are often its echo.
func (l Leak) rank() int {
	if l.Kind == LeakGoHeap || l.Kind == LeakCHeap {
		return 1
	}
	return 0
}
