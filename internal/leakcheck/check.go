package leakcheck

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/gchold"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

// A Check runs from its start to Finish.
type Check struct {
	config Config
	since  origin.Stamp
	test   *origin.Test // is nil if it covers the whole process
	growth bool

	probes        []activeProbe
	cSince        uint64 // is ctrace's serial at the start
	olderChildren map[processID]bool
	undo          []func() // run in reverse when it stops
	notes         []string

	judgedByOthers map[any]bool // is guarded by checks

	once   sync.Once
	report Report
}

type activeProbe struct {
	*detector
	probe
	err error // is why there is no baseline
}

// checks lists the checks that are running.
var checks struct {
	sync.Mutex
	running map[*Check]bool
}

// Start begins a check of the whole process.
func Start(config Config) *Check {
	c := &Check{config: config}
	c.start(true)
	return c
}

// StartForMain is Start for all the tests of a package.
func StartForMain(config Config) *Check {
	c := &Check{config: config}
	c.start(!tracing.Benchmarking()) // Benchmarks run as a program would.
	return c
}

// StartForTest begins a check of one test, which the caller has identified. What it
// sees is not reported again by a check around it.
func StartForTest(config Config, test *origin.Test) *Check {
	c := &Check{config: config, test: test}
	c.start(true)
	if test.MadeEntriesEarlier {
		c.notes = append(c.notes, "AssertNoLeaks was called after the test had begun to open things, so the kernel layer "+
			"has no baseline for them; call it on the first line, without defer")
	}
	return c
}

// alone reports whether all that the process gains is this check's to report.
func (c *Check) alone() bool { return c.test == nil || !c.test.Parallel() }

// start takes the baselines. Unless intrusive, it leaves tracing and the collector be.
func (c *Check) start(intrusive bool) {
	alone := c.alone()
	if intrusive {
		tracing.BeginCheck()
		c.undo = append(c.undo, tracing.EndCheck)
	}
	c.since = origin.Now()
	if alone && intrusive {
		gchold.Begin()
		c.undo = append(c.undo, gchold.End)
	}
	if alone {
		c.cSince = chook.Current.Begin(false)
		c.undo = append(c.undo, func() { chook.Current.End(false) })
		if chook.Problem != "" {
			c.notes = append(c.notes, chook.Problem)
		}
	}
	for _, d := range detectors {
		if (alone || d.perTest) && (c.growth || !d.growthOnly) {
			p, err := d.begin(c)
			c.probes = append(c.probes, activeProbe{d, p, err})
			if p.end != nil {
				c.undo = append(c.undo, p.end)
			}
		}
	}
	checks.Lock()
	defer checks.Unlock()
	if checks.running == nil {
		checks.running = map[*Check]bool{}
	}
	checks.running[c] = true
}

func (c *Check) stop() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	checks.Lock()
	defer checks.Unlock()
	delete(checks.running, c)
}

// Finish ends the check, and reports what has been gained since its start. Later calls
// return the same report.
func (c *Check) Finish() Report {
	c.once.Do(func() {
		defer c.stop()
		c.report = c.judge()
	})
	return c.report
}

func (c *Check) judge() Report {
	if !c.alone() {
		c.notes = append(c.notes, "the kernel layer was skipped, because it cannot tell parallel tests apart; VerifyTestMain covers them")
	}
	deadline := time.Now().Add(c.config.Patience)
	f := c.look(anyDetector)
	for pause := 100 * time.Microsecond; len(f.order) > 0 && time.Now().Before(deadline); pause *= 2 {
		sleep(min(pause, time.Until(deadline)))
		f = c.look(anyDetector)
	}
	if c.test != nil {
		markJudged(f.seen)
	}
	return f.report(c.notes)
}

// sleep lets other goroutines close what they are about to, on the caller's clock.
func sleep(d time.Duration) { _ = wait.For(new(wait.Event), wait.Exits{Timeout: max(d, 1)}) }

// markJudged keeps other checks from reporting the items with those ids.
func markJudged(ids []any) {
	checks.Lock()
	defer checks.Unlock()
	for _, id := range ids {
		if r, ok := id.(*origin.Record); ok {
			r.MarkJudged() // A check that starts later could still blame its test for it.
			continue
		}
		for other := range checks.running {
			if other.judgedByOthers == nil {
				other.judgedByOthers = map[any]bool{}
			}
			other.judgedByOthers[id] = true
		}
	}
}

func (c *Check) wasJudged(id any) bool {
	checks.Lock()
	defer checks.Unlock()
	return c.judgedByOthers[id]
}

func anyDetector(*detector) bool { return true }

// look asks the chosen detectors once, and groups what is to be reported.
func (c *Check) look(chosen func(*detector) bool) *findings {
	f, l, alone := new(findings), c.newLook(), c.alone()
	for _, p := range c.probes {
		if !chosen(p.detector) || !alone && !p.perTest {
			continue
		}
		var items []item
		err := p.err
		if err == nil {
			items, err = p.gained(l)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			f.note("the kernel layer was skipped: it needs Linux")
		} else if err != nil {
			f.note(fmt.Sprintf("%s were not checked: %v", p.what, err))
		}
		for _, it := range items {
			if it.id != nil {
				f.seen = append(f.seen, it.id)
			}
			if it.kind != "" && !c.wasJudged(it.id) && !c.config.ignores(it) {
				f.add(it)
			}
		}
	}
	return f
}

// blames returns the test of whether an entry is this check's to report.
func (l *look) blames() func(*origin.Record) bool {
	blames := func(r *origin.Record) bool { return r.Stamp > l.since }
	if l.test != nil {
		blames = l.test.Blames(l.live, l.since)
	}
	return func(r *origin.Record) bool { return !r.Judged() && blames(r) }
}
