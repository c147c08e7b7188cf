package leakcheck

import (
	"os"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/tracing"
)

// lineBudget is how many allocations a check profiles. Each takes 2 to 5 µs.
const lineBudget = 10_000

func wantsEveryLine() bool { return os.Getenv("TENURE_TRACE") == tracing.Lines }

// profileForLines profiles every allocation until the budget is spent, or until end.
func (c *Check) profileForLines() (end func()) {
	unlimited := wantsEveryLine()
	if !tracing.Enabled() || tracing.Benchmarking() || tracing.TestFlag("memprofile") != "" || !unlimited && !goroutine.RealTime(time.Now()) {
		return func() {}
	}
	c.profiled = true
	if unlimited {
		return sync.OnceFunc(heapdump.ProfileEveryAllocation())
	}
	return heapdump.ProfileSomeAllocations(lineBudget)
}

// pauseProfile keeps the checker's own allocations out of the profile, its own or that of a check
// around it, where they would slow every later heap dump. What other goroutines allocate meanwhile
// is left out too. So it does nothing in a parallel test, beside another growth check, or where
// the user has asked for every line.
func (c *Check) pauseProfile() (resume func()) {
	if !c.alone() || !c.growth && wantsEveryLine() {
		return func() {}
	}
	checks.Lock()
	defer checks.Unlock()
	for other := range checks.running {
		if other != c && other.growth {
			return func() {}
		}
	}
	return heapdump.PauseProfile()
}
