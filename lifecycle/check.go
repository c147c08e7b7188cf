package lifecycle

import (
	"sync"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/gchold"
	"github.com/tenure/tenure/internal/kernel"
	"github.com/tenure/tenure/internal/tracing"
)

// A Check is [AssertNoLeaks] for a program that is not a test. It covers the
// whole process, from [StartCheck] to [Check.Finish].
type Check struct {
	config checkConfig
	since  uint64       // a serial
	base   *kernel.View // nil if the kernel layer is off
	traces bool         // ctrace is recording for it
	cSince uint64       // ctrace's serial at the start
	holds  bool         // the collector is held back
	test   *testIdentity
	judges bool // what it sees is not reported again by a check around it

	settled map[string]bool // kernel objects that inner checks have judged; guarded by checks
	notes   []string

	once   sync.Once
	report Report
}

// checks lists the checks that are running.
var checks struct {
	sync.Mutex
	running map[*Check]bool
}

// StartCheck begins a leak check, which the caller must finish. Until then the
// collector runs only when memory calls for it, because it would close a
// forgotten os.File and so hide the leak. Reports have stacks only with tracing
// on: set TENURE_TRACE=1.
func StartCheck(opts ...CheckOption) *Check {
	c := &Check{config: newCheckConfig(opts)}
	c.start(true, true)
	return c
}

func (c *Check) start(kernelLayer, holdCollector bool) {
	tracing.BeginCheck()
	c.since = serials.Add(1)
	if c.holds = holdCollector; c.holds {
		gchold.Begin()
	}
	if c.traces = kernelLayer; kernelLayer {
		c.cSince = chook.Current.Begin(false)
		if chook.Problem != "" {
			c.notes = append(c.notes, chook.Problem)
		}
		c.base = kernel.Look()
	}
	checks.Lock()
	defer checks.Unlock()
	if checks.running == nil {
		checks.running = map[*Check]bool{}
	}
	checks.running[c] = true
}

// Finish ends the check and reports what was created since its start and is
// still there. Later calls return the same report.
func (c *Check) Finish() Report {
	c.once.Do(func() {
		defer c.stop()
		c.report = c.judge()
	})
	return c.report
}

func (c *Check) stop() {
	if c.holds {
		gchold.End()
	}
	if c.traces {
		chook.Current.End(false)
	}
	tracing.EndCheck()
	checks.Lock()
	defer checks.Unlock()
	delete(checks.running, c)
}

func (c *Check) judge() Report {
	deadline := time.Now().Add(c.config.patience)
	f := c.look()
	for pause := 100 * time.Microsecond; len(f.groups) > 0 && time.Now().Before(deadline); pause *= 2 {
		time.Sleep(min(pause, time.Until(deadline)))
		f = c.look()
	}
	if c.judges {
		c.settle(f)
	}
	return f.report(c.notes)
}

// settle keeps other checks from reporting what c has seen.
func (c *Check) settle(f *findings) {
	for _, o := range f.origins {
		o.judged.Store(true)
	}
	checks.Lock()
	defer checks.Unlock()
	for other := range checks.running {
		for _, key := range f.objects {
			if other.settled == nil {
				other.settled = map[string]bool{}
			}
			other.settled[key] = true
		}
	}
}

// look runs both layers once.
func (c *Check) look() *findings {
	f := new(findings)
	live := liveOrigins()
	c.lookAtScopes(f, live)
	if c.base != nil {
		c.lookAtKernel(f, live)
	}
	return f
}
