package lifecycle

import (
	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
)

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
	var test *origin.Test
	if origin.IsParallel(t) {
		test = origin.Identify(t)
		defer test.End()
	}
	if report, err := leakcheck.MeasureGrowth(newCheckConfig(opts), test, step); err != nil {
		t.Errorf("AssertNoGrowth: %v", err)
	} else {
		tell(t, publicReport(report))
	}
}

// CheckGrowth is [AssertNoGrowth] for a program that is not a test. The error is for
// bad arguments only.
func CheckGrowth(step func(), opts ...CheckOption) (Report, error) {
	report, err := leakcheck.MeasureGrowth(newCheckConfig(opts), nil, step)
	if err != nil {
		return Report{}, err
	}
	return publicReport(report), nil
}
