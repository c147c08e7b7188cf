package signal

import "os"

// tenureLastWords holds what to do about each signal before it ends the program. It is guarded by handlers.
var tenureLastWords [numSig]func(os.Signal)

// TenureCatch has fn called, once, in place of the default action of a signal. The program's own
// use of Notify and Ignore comes first.
func TenureCatch(sig os.Signal, fn func(os.Signal)) {
	handlers.Lock()
	defer handlers.Unlock()
	if n := signum(sig); !signalIgnored(n) {
		tenureLastWords[n] = fn
		enableSignal(n)
		watchSignalLoopOnce.Do(func() { go watchSignalLoop() })
	}
}

func tenureProcess(sig os.Signal, n int) {
	fn := tenureLastWords[n]
	for _, s := range handlers.stopping {
		if s.h.want(n) {
			return
		}
	}
	if fn != nil && handlers.ref[n] == 0 {
		tenureLastWords[n] = nil
		disableSignal(n)
		go fn(sig)
	}
}
