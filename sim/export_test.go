package sim

// Interrupted reports whether a Close has asked the round under way in b to end.
func Interrupted[A, O any](b *Batch[A, O]) bool { return b.interrupted.Load() }
