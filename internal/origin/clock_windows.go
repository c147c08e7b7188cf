package origin

import (
	"reflect"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/peek"
)

var (
	kernel32                  = windows.NewLazySystemDLL("kernel32.dll")
	queryPerformanceCounter   = kernel32.NewProc("QueryPerformanceCounter")
	queryPerformanceFrequency = kernel32.NewProc("QueryPerformanceFrequency")

	ticksInSecond = sync.OnceValue(func() int64 { return query(queryPerformanceFrequency) })
)

func query(proc *windows.LazyProc) (n int64) {
	_, _, _ = syscall.SyscallN(proc.Addr(), uintptr(unsafe.Pointer(&n))) // Neither call can fail.
	return n
}

// readClock reads the clock by which package testing times a test. Go's own moves only every
// 0.5 to 15 ms here, in which many tests can begin and end.
func readClock() Stamp { return stampOfTicks(query(queryPerformanceCounter)) }

func stampOfTicks(ticks int64) Stamp {
	const second = int64(time.Second)
	rate := ticksInSecond()
	return Stamp(ticks/rate*second + ticks%rate*second/rate)
}

// stampOf converts a testing.highPrecisionTime.
func stampOf(reading reflect.Value) (at Stamp, known bool) {
	ticks := peek.Field[int64](reading, "now")
	if ticks == nil || *ticks == 0 {
		return 0, false
	}
	return stampOfTicks(*ticks), true
}
