package leakcheck

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/gchold"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
)

// A Check runs from its start to Finish.
type Check struct {
	config    Config
	since     origin.Stamp
	test      *origin.Test // is nil if it covers the whole process
	growth    bool
	untilExit bool // says that it covers a whole program, which may hold things to its end

	intrusive  bool         // is false under benchmarks, which must run as a program would
	hold       *gchold.Hold // is nil if the collector is left alone
	profiled   bool         // says that allocations have been profiled, so that clues may lead somewhere
	endProfile func()

	probes           []activeProbe
	cSince           chook.Serial // is ctrace's serial at the start
	olderChildren    map[processID]bool
	countedInWorkers map[int]int64 // holds the memory that each worker checks itself, by process id
	undo             []func()      // run in reverse when it stops
	notes            []string

	foundLines map[any][]origin.Frame // holds what the clues have led to, by id

	// These are guarded by checks.
	judgedByOthers    map[any]bool
	collectedByOthers []item // are leaks that the collection of another check has closed

	once   sync.Once
	report Report
}

type activeProbe struct {
	*detector
	probe
	err error // is why there is no baseline
}

// checks lists the checks that are running.
var checks = struct {
	sync.Mutex
	running map[*Check]bool
}{running: map[*Check]bool{}}

// Start begins a check of the whole process.
func Start(config Config) *Check {
	return (&Check{config: config}).start(true)
}

// StartForMain is Start for all the tests of a package.
func StartForMain(config Config) *Check {
	return (&Check{config: config}).start(!tracing.Benchmarking()) // Benchmarks run as a program would.
}

// StartForTest begins a check of one test, which the caller has identified. What it
// sees is not reported again by a check around it.
func StartForTest(config Config, test *origin.Test) *Check {
	c := (&Check{config: config, test: test}).start(true)
	if test.MadeEntriesEarlier {
		c.notes = append(c.notes, "AssertNoLeaks was called after the test had begun to open things, so the kernel layer "+
			"has no baseline for them; call it on the first line, without defer")
	}
	return c
}

// alone reports whether all that the process gains is this check's to report.
func (c *Check) alone() bool { return c.test == nil || !c.test.Parallel() }

// start takes the baselines. Unless intrusive, it leaves tracing and the collector be.
func (c *Check) start(intrusive bool) *Check {
	defer c.pauseProfile()()
	alone := c.alone()
	if intrusive {
		tracing.BeginCheck()
		c.undo = append(c.undo, tracing.EndCheck)
	}
	c.since, c.intrusive, c.profiled = origin.Now(), intrusive, c.growth
	c.foundLines, c.judgedByOthers = map[any][]origin.Frame{}, map[any]bool{}
	c.completeConfig()
	// With the hooks, only what C has made could be hidden by a finalizer.
	if alone && intrusive && !c.untilExit && (!syshook.On || chook.Imported) {
		c.hold = gchold.Begin()
		c.undo = append(c.undo, c.hold.End)
	}
	if alone {
		c.cSince = c.traceC()
		if chook.Problem != "" {
			c.notes = append(c.notes, chook.Problem)
		}
	}
	for _, d := range detectors {
		if (alone || c.worksInParallel(d)) && c.wants(d) {
			p, err := d.begin(c)
			c.probes = append(c.probes, activeProbe{d, p, err})
			if p.end != nil {
				c.undo = append(c.undo, p.end)
			}
		}
	}
	c.endProfile = func() {}
	if alone && intrusive && !c.growth && !syshook.On {
		c.endProfile = c.profileForLines()
		c.undo = append(c.undo, c.endProfile)
	}
	checks.Lock()
	defer checks.Unlock()
	checks.running[c] = true
	return c
}

// traceC has ctrace record descriptors, mappings and threads until the check stops.
func (c *Check) traceC() (since chook.Serial) {
	c.undo = append(c.undo, func() { chook.Current.End(chook.Objects) })
	return chook.Current.Begin(chook.Objects)
}

// completeConfig notes the mistakes in the options, and adds what a growth check implies.
func (c *Check) completeConfig() {
	c.notes = append(c.notes, c.config.unknownKinds()...)
	if c.growth { // Whatever piles up is a leak, though one of its kind would not be.
		c.config.Also = append(slices.Clip(c.config.Also), countedInGrowth()...)
	}
}

// wants reports whether the check has a use for a detector, and this system can run it.
func (c *Check) wants(d *detector) bool { return !d.unavailable && c.asksFor(d) }

func (c *Check) asksFor(d *detector) bool {
	if c.growth && d.finalOnly || !c.growth && d.growthOnly {
		return false
	}
	for kind := range d.kinds {
		if c.config.severity(kind) != onRequest {
			return true
		}
	}
	return false
}

// countedInGrowth returns the kinds that other checks note, or look for only on request.
func countedInGrowth() (kinds []Kind) {
	for _, d := range detectors {
		for kind, w := range d.kinds {
			if w.severity == onRequest || kind == RunningThread {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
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
		c.report = c.reportOf(c.find())
	})
	return c.report
}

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
			other.judgedByOthers[id] = true
		}
	}
}

func (c *Check) wasJudged(id any) bool {
	checks.Lock()
	defer checks.Unlock()
	return c.judgedByOthers[id]
}
