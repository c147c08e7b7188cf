//go:build !linux

package worker

// outliveJobSignals has nothing to do where there are no workers.
func outliveJobSignals() {}
