package heapdump

import "runtime"

// PauseProfile suspends ProfileEveryAllocation for the whole process, until resume is called
// once. The runtime keeps each stack of the profile for good, and every dump has them all.
func PauseProfile() (resume func()) {
	lengthenTail() // It needs the profile.
	profiling.Lock()
	defer profiling.Unlock()
	if profiling.users == 0 || runtime.MemProfileRate == 0 {
		return func() {}
	}
	runtime.MemProfileRate = 0
	return func() {
		profiling.Lock()
		defer profiling.Unlock()
		if profiling.users > 0 {
			runtime.MemProfileRate = 1
		}
	}
}
