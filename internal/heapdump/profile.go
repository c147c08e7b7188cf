package heapdump

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

var profiling struct {
	sync.Mutex
	users, rate int
}

// ProfileEveryAllocation makes the heap profile exact, until restore is called once.
func ProfileEveryAllocation() (restore func()) {
	profiling.Lock()
	defer profiling.Unlock()
	profiling.users++
	if profiling.users == 1 {
		profiling.rate, runtime.MemProfileRate = runtime.MemProfileRate, 1
	}
	return func() {
		profiling.Lock()
		defer profiling.Unlock()
		profiling.users--
		if profiling.users == 0 {
			runtime.MemProfileRate = profiling.rate
		}
	}
}

// ProfileSomeAllocations is ProfileEveryAllocation until about that many have been
// made, or until end, which may be called again. It must not be called in a bubble.
func ProfileSomeAllocations(budget uint64) (end func()) {
	const recheck = 10 * time.Millisecond
	var (
		mu      sync.Mutex
		timer   *time.Timer
		restore func()
	)
	stop := func() {
		if restore != nil {
			timer.Stop()
			restore()
			restore = nil
		}
	}
	// Reading the count allocates nothing, so it does not disturb testing.AllocsPerRun.
	made := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}}
	metrics.Read(made)
	last := made[0].Value.Uint64() + budget

	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(recheck, func() {
		mu.Lock()
		defer mu.Unlock()
		metrics.Read(made)
		if made[0].Value.Uint64() >= last {
			stop()
		} else if restore != nil {
			timer.Reset(recheck)
		}
	})
	restore = ProfileEveryAllocation()
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stop()
	}
}

// PauseProfile suspends ProfileEveryAllocation for the whole process, until resume is called
// once. The runtime keeps each stack of the profile for good, and every dump has them all.
func PauseProfile() (resume func()) {
	profiling.Lock()
	inUse := profiling.users > 0
	profiling.Unlock()
	if !inUse {
		return func() {}
	}
	lengthenTail() // It needs the profile.
	if !changeRate(1, 0) {
		return func() {}
	}
	return func() { changeRate(0, 1) }
}

// changeRate does nothing unless the profile is in use, and at the old rate.
func changeRate(old, rate int) (changed bool) {
	profiling.Lock()
	defer profiling.Unlock()
	changed = profiling.users > 0 && runtime.MemProfileRate == old
	if changed {
		runtime.MemProfileRate = rate
	}
	return changed
}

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

// lengthenTail gives the heap profile, with which a dump ends, several pages of text. The
// runtime writes a dump through a global buffer of one page. What is last in that stays
// there, and would otherwise be dead frames and garbage, for the next search to find.
var lengthenTail = sync.OnceFunc(func() {
	defer ProfileEveryAllocation()()
	for size := 32; size <= 256; size += 32 {
		allocateBelow(32, size)
	}
})

var allocated atomic.Pointer[byte] // makes the allocations escape

//go:noinline
func allocateBelow(depth, size int) {
	if depth > 0 {
		allocateBelow(depth-1, size)
	} else {
		allocated.Store(&make([]byte, size)[0])
	}
}
