//go:build !race

package futex

// Fence keeps an atomic store to mapped memory ahead of the atomic loads that follow it. A side
// that sleeps and a side that wakes each need that, or both may miss what the other has stored.
// Go's atomics see to it themselves, except under the race detector.
func Fence() {}
