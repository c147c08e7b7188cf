package lifecycle

import (
	"context"
	"time"

	"github.com/tenure/tenure/internal/leakcheck"
)

// Watch reports what grows in this process and its workers over a duration, while they go
// on serving. It blocks for that long, and gives each site's growth in a second. A minute
// suits most programs. [Steps] and [Patience] have no effect on it.
//
// The duration is cut into nine windows, of which the first is warm-up. Watch looks up to
// four times in each, and reports a site whose lowest count keeps rising to the end. So
// requests in flight pass, as does a load that rises and falls. A load that rises from
// start to end, or a cache that is still filling, cannot be told from a leak.
//
// Unlike [CheckGrowth] it is cheap: the heaps are only sampled, so their amounts are
// estimates, and the collector is not held back. The notes say what it could not see.
// Import package ctrace for the lines of C code, and set TENURE_TRACE=1 for entries.
//
// The error is for bad arguments, or is that of ctx, which ends the watch at once.
func Watch(ctx context.Context, duration time.Duration, opts ...CheckOption) (Report, error) {
	report, err := leakcheck.Watch(ctx, newCheckConfig(opts), duration)
	if err != nil {
		return Report{}, err
	}
	return publicReport(report), nil
}
