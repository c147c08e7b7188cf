//go:build darwin || (linux && tenure_posix)

package futex

import (
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// wait sleeps while the word is 1. It may return early, for a signal. The handoff always comes later.
func wait(word *atomic.Uint32, limit time.Duration, _ handoff) {
	microseconds := min((max(limit, 0)+time.Microsecond-1)/time.Microsecond, math.MaxInt32)
	switch sleepOn(word, uint32(microseconds)) {
	case 0, unix.EINTR, unix.EAGAIN, unix.ETIMEDOUT:
	default:
		// A kernel that refuses the call, as a sandbox might, makes waits slow but not busy.
		_, _ = unix.Poll(nil, 1)
	}
}

// yield does nothing, since Go has no way to macOS's sched_yield. So a spin that keeps the
// other side from running runs out, and such spins become rare.
func yield() {}
