package futex

import "sync/atomic"

const mostSkips = 64

// A backoff has an attempt that keeps failing skipped ever more often, but never given up.
type backoff struct {
	skipsLeft atomic.Int32
	skips     atomic.Int32 // is what skipsLeft becomes at the next failure
}

// skip reports whether to go without this time.
func (b *backoff) skip() bool {
	left := b.skipsLeft.Load()
	if left > 0 {
		b.skipsLeft.Store(left - 1)
	}
	return left > 0
}

func (b *backoff) succeeded() {
	if skips := b.skips.Load(); skips > 0 {
		b.skips.Store(skips / 2)
	}
}

// failed lets one failure pass, since a single break in the other side's work is no pattern.
func (b *backoff) failed() {
	skips := b.skips.Load()
	b.skipsLeft.Store(skips)
	b.skips.Store(min(2*skips+1, mostSkips))
}
