package runtime

import "internal/runtime/atomic"

// tenureLast is how a signal that would end the program first wakes a goroutine. Package os/signal
// would do, but its goroutine keeps the runtime from seeing a deadlock.
var tenureLast struct {
	waiter atomic.Pointer[g]
	signal atomic.Uint32
	wake   note
}

// TenureBeforeDying has fn called before the first SIGINT, SIGTERM or SIGHUP that the program leaves to end it.
func TenureBeforeDying(fn func()) {
	go func() {
		tenureLast.waiter.Store(getg())
		notetsleepg(&tenureLast.wake, -1)
		tenureLast.waiter.Store(nil)
		fn()
		dieFromSignal(tenureLast.signal.Load())
	}()
	for !tenureIsAsleep() && tenureLast.signal.Load() == 0 {
		Gosched()
	}
}

func tenureIsAsleep() bool {
	gp := tenureLast.waiter.Load()
	return gp != nil && readgstatus(gp)&^_Gscan == _Gsyscall
}

// tenurePutsOff runs in the signal handler.
func tenurePutsOff(sig uint32) bool {
	if tenureLast.waiter.Load() == nil || !tenureLast.signal.CompareAndSwap(0, sig) {
		return false
	}
	notewakeup(&tenureLast.wake)
	return true
}

// tenureIdleThreads returns how many threads the search for a deadlock is to leave out.
func tenureIdleThreads() int32 {
	if sched.npidle.Load() == gomaxprocs && tenureIsAsleep() && tenureLast.signal.Load() == 0 {
		return 1
	}
	return 0
}
