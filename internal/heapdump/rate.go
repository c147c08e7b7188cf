package heapdump

import "runtime"

// ProfileRate returns the program's own runtime.MemProfileRate, which a check may have
// replaced for a while.
func ProfileRate() int {
	profiling.Lock()
	defer profiling.Unlock()
	if profiling.users > 0 {
		return profiling.rate
	}
	return runtime.MemProfileRate
}
