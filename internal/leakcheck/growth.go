package leakcheck

import (
	"fmt"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
)

// MeasureGrowth calls step again and again, and reports what piles up. test is nil
// unless it runs in parallel with others. The error is for bad arguments only.
func MeasureGrowth(config Config, test *origin.Test, step func()) (Report, error) {
	if step == nil {
		return Report{}, fmt.Errorf("the step: %w", errs.ErrNilFunc)
	}
	if config.Steps < 1 {
		return Report{}, fmt.Errorf("option Steps is %d; ask for one or more", config.Steps)
	}
	if err := config.Supported(); err != nil {
		return Report{}, err
	}
	g := startGrowth(config, test)
	defer g.end()
	g.sample(0)
	for window := 1; window <= g.last(); window++ {
		takeSteps(g.length(window), step)
		g.sample(window)
	}
	return g.conclude().report(&config), nil
}

// takeSteps is where the user's part of a stack begins.
func takeSteps(n int, step func()) {
	for range n {
		step()
	}
}

func startGrowth(config Config, test *origin.Test) *growth {
	g := &growth{Check: &Check{config: config, test: test, growth: true}, schedule: newSchedule(config.Steps), series: map[site]*series{}}
	if test != nil {
		g.notes = append(g.notes,
			"only entries, goroutines and the test's own workers were checked for growth, because the rest cannot tell parallel tests apart")
	}
	// The connections come first, so that they are in the baseline.
	g.visits = beginVisits(test)
	g.start(true)
	return g
}

func (g *growth) end() {
	g.stop()
	g.visits.end()
}
