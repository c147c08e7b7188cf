package sim

// Interrupted reports whether a Close has asked the round under way in b to end.
func Interrupted[A, O any](b *Batch[A, O]) bool { return b.interrupted.Load() }

// Finished reports whether the worker of environment i has finished a step that it was sent.
func Finished[A, O any](b *Batch[A, O], i int) bool { return b.envs[i].placement.hasNews() }

// SawClose reports whether a wait for a worker of b has seen that b is closing.
func SawClose[A, O any](b *Batch[A, O]) bool { return b.closingSince.Load() != 0 }
