package futex

import (
	"sync/atomic"

	"github.com/tenure/tenure/internal/race"
)

// Fence keeps an atomic store to mapped memory ahead of the atomic loads that follow it. A side
// that sleeps and a side that wakes each need that, or both may miss what the other has stored.
//
// Go's atomics see to it themselves, except under the race detector, which makes a store outside
// Go's heap an ordinary one. An addition is still a full barrier. Its word is the caller's own, so
// that the detector does not take goroutines that only pass here for synchronised.
func Fence() {
	if race.Enabled {
		var word atomic.Uint32
		word.Add(1)
	}
}
