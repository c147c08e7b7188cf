package leakcheck

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
)

// Goroutine is a goroutine that has not returned.
const Goroutine Kind = "goroutine"

var goroutines = detector{
	what: "goroutines", perTest: true,
	kinds: map[Kind]wording{
		Goroutine: {
			"goroutine", "still running",
			"cancel its context, close its channel, or close whatever started it; if it runs for life, pass IgnoreFunction", onRequest,
		},
	},
	begin: func(c *Check) (probe, error) {
		before := map[goroutineID]bool{}
		for _, g := range origin.Goroutines() {
			before[goroutineID(g.ID)] = true
		}
		p := probe{gained: settled(func(l *look) ([]item, error) { return gainedGoroutines(l, before), nil })}
		if c.test != nil && !c.growth {
			p.end = c.test.MarkGoroutinesJudged
		}
		return p, nil
	},
}

type goroutineID uint64

func gainedGoroutines(l *look, before map[goroutineID]bool) (items []item) {
	all := origin.Goroutines()
	suspects := slices.DeleteFunc(slices.Clone(all[1:]), func(g *origin.Goroutine) bool {
		return before[goroutineID(g.ID)] || isInfrastructure(g) || l.wasJudged(goroutineID(g.ID))
	})
	if l.test != nil {
		suspects = l.test.Started(suspects, all)
	}
	starters := sync.OnceValue(syshook.Starters)
	for _, g := range suspects {
		it := item{id: goroutineID(g.ID)}
		if !l.config.ignoresStack(g.Stack) {
			it.kind, it.count, it.name, it.stack = Goroutine, 1, whereabouts(g), []origin.Frame{g.Go}
			it.creator = g.Creator
			if starter := starters()(g.ID); starter != 0 {
				it.stack = signedFrames(origin.Signature{Starter: starter})
			}
		}
		items = append(items, it)
	}
	return items
}

// infrastructure are the standard packages whose goroutines no test has to end.
var infrastructure = []string{"os/signal", "runtime/pprof", "runtime/trace", "testing/synctest", "internal/synctest"}

// isInfrastructure reports whether g belongs to the runtime, the test runner or Tenure.
// Tenure's own serve an entry, which is reported in their place.
func isInfrastructure(g *origin.Goroutine) bool {
	switch {
	case g.Go.Function == "": // It stands for a C thread that has called into Go.
		return true
	case g.Go.IsRuntime(), g.Go.IsLibrary(), slices.Contains(infrastructure, g.Go.Package()):
		return true
	case g.Go.IsStandard(): // A WaitGroup or a timer starts goroutines for others.
		for _, f := range slices.Backward(g.Stack) {
			if !f.IsStandard() {
				return f.IsLibrary()
			}
		}
	}
	return false
}

// whereabouts says what g is waiting for, at the innermost of the user's lines if it has one.
func whereabouts(g *origin.Goroutine) string {
	state := g.State
	if !strings.HasPrefix(state, "run") {
		state = "blocked in " + state
	}
	at := slices.IndexFunc(g.Stack, isUsers)
	if at < 0 {
		at = slices.IndexFunc(g.Stack, func(f origin.Frame) bool { return !f.IsRuntime() && !strings.HasPrefix(f.Function, "internal/") })
	}
	if at < 0 {
		return state
	}
	return fmt.Sprintf("%s, at %s", state, g.Stack[at])
}
