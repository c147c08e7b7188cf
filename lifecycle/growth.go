package lifecycle

import (
	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
)

// AssertNoGrowth fails the test if something piles up with the calls of step, even
// if it is still reachable and would be freed in the end. It counts every [LeakKind],
// in this process and inside the workers that are running when it begins. The report
// gives the amount a step for each site.
//
// It calls step exactly [Steps] times on the caller's goroutine, so that MPI ranks
// stay in step. The first quarter is warm-up, and six windows follow. A site is
// reported if it grows in each and is not slowing to less than half; if it grows by
// like amounts once in a few hundred steps; or if it loses C blocks in more than one
// window. So a bounded cache, a sawtooth and noise pass. A slice, map or C array that is
// still doubling late in the run is a note, as is what only finalizers free.
//
// In a parallel test only entries, goroutines and the test's own workers are checked.
// Outside Linux a note names the kinds that were not.
func AssertNoGrowth(t TestingT, step func(), opts ...CheckOption) {
	t.Helper()
	var test *origin.Test
	if origin.IsParallel(t) {
		test = origin.Identify(t)
		defer test.End()
	}
	if report, err := leakcheck.MeasureGrowth(newCheckConfig(opts), test, step); err != nil {
		t.Errorf("AssertNoGrowth: %v", err)
	} else {
		logOrFail(t, publicReport(report))
	}
}

// CheckGrowth is [AssertNoGrowth] for a program that is not a test. The error is for
// bad arguments only, such as a kind in [Also] that this system cannot look for.
func CheckGrowth(step func(), opts ...CheckOption) (Report, error) {
	report, err := leakcheck.MeasureGrowth(newCheckConfig(opts), nil, step)
	if err != nil {
		return Report{}, err
	}
	return publicReport(report), nil
}
