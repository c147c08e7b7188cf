package testenv

import (
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/tenure/tenure/internal/quarantine"
)

var touched atomic.Uint32

// touch reads a byte, and reports whether that faults, and what a crash would say of its address.
func touch(p *byte) (explanation string, faults bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recovered := recover(); recovered != nil {
			explanation, faults = quarantine.Explain(recovered.(interface{ Addr() uintptr }).Addr()), true
		}
	}()
	touched.Store(uint32(*p))
	return "", false
}

// Faults reports whether reading a byte faults.
func Faults(p *byte) bool {
	_, faults := touch(p)
	return faults
}

// Blame returns what a crash would say of reading a byte, or "" if there would be none.
func Blame(p *byte) string {
	explanation, _ := touch(p)
	return explanation
}

// WatchGuard returns a function to call before touching a view that has been closed since. It
// skips the test if the guard has lost a range meanwhile, as it now and then does on Windows.
func WatchGuard(t testing.TB) (skipIfLost func()) {
	before := quarantine.Lost.Load()
	return func() {
		if quarantine.Lost.Load() != before {
			t.Skip("another thread took the addresses of a closed view before they could be guarded")
		}
	}
}
