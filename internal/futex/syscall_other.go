//go:build !linux && !darwin

package futex

import (
	"runtime"
	"sync/atomic"
	"time"
)

// There are no workers here to wait for, so these only have to compile.

func wait(*atomic.Uint32, time.Duration, handoff) { time.Sleep(time.Millisecond) }
func wake(*atomic.Uint32)                         {}
func yield()                                      { runtime.Gosched() }
