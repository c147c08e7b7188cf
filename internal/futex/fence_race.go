//go:build race

package futex

import "sync/atomic"

// Fence keeps an atomic store to mapped memory ahead of the atomic loads that follow it. Outside
// Go's heap the race detector makes such a store an ordinary one, which a later load may overtake.
// An addition is still a full barrier. Its word is the caller's own, so that the detector does not
// take goroutines that only pass here for synchronised.
func Fence() {
	var word atomic.Uint32
	word.Add(1)
}
