package lifecycle

import "github.com/tenure/tenure/internal/leakcheck"

// A Check is [AssertNoLeaks] for a program that is not a test. It covers the
// whole process, from [StartCheck] to [Check.Finish].
type Check struct{ check *leakcheck.Check }

// StartCheck begins a leak check, which the caller must finish. Until then the
// collector runs only when memory calls for it, because it would close a
// forgotten os.File and so hide the leak. Reports have stacks only with tracing
// on: set TENURE_TRACE=1.
func StartCheck(opts ...CheckOption) *Check {
	return &Check{leakcheck.Start(newCheckConfig(opts))}
}

// Finish ends the check and reports what was created since its start and is
// still there. Later calls return the same report.
func (c *Check) Finish() Report {
	if c == nil || c.check == nil {
		return Report{Version: formatVersion, Notes: []string{"nothing was checked, because the Check is nil or zero; make one with StartCheck"}}
	}
	return publicReport(c.check.Finish())
}
