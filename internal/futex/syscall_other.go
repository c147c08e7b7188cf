//go:build !linux

package futex

import (
	"runtime"
	"sync/atomic"
	"time"
)

// There is no shared memory here to wait across, so these only have to compile.

func wait(*atomic.Uint32, time.Duration, seat) { time.Sleep(time.Millisecond) }
func wake(*atomic.Uint32)                      {}
func yield()                                   { runtime.Gosched() }
