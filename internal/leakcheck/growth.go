package leakcheck

import (
	"fmt"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/origin"
)

// A growth is a check that samples what each site holds, as its schedule says.
type growth struct {
	*Check
	schedule
	series       map[site]*series
	workerChecks *workerChecks

	borrowed func() map[uintptr]bool // is as in Borrowing, and nil outside a worker

	warmSerial  chook.Serial // is ctrace's serial at the end of the warm-up
	finalized   []item       // holds the handles and threads that finalizers have released since then
	latestNotes []string     // are those of the latest sample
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
	g.workerChecks = beginWorkerChecks(test)
	g.start(true)
	return g
}

func (g *growth) end() {
	g.stop()
	g.workerChecks.end()
}
