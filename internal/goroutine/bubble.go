package goroutine

import (
	"runtime"
	"time"
	_ "unsafe" // for go:linkname
)

// A Bubble identifies a testing/synctest bubble. Zero means outside all of them.
type Bubble uint64

// CurrentBubble returns the calling goroutine's Bubble. Inside one it costs
// microseconds, because it reads the head of a traceback.
func CurrentBubble() Bubble {
	if RealTime(time.Now()) {
		return 0
	}
	var head [128]byte
	return Bubble(numberAfter(head[:runtime.Stack(head[:], false)], "synctest bubble "))
}

// Now returns the real monotonic clock, which testing/synctest does not fake.
func Now() time.Duration { return time.Duration(nanotime()) }

//go:linkname nanotime runtime.nanotime
func nanotime() int64

// RealTime reports whether t came from the real clock, rather than from inside a
// testing/synctest bubble, where times have no monotonic reading.
func RealTime(t time.Time) bool { return t != t.Round(0) }
