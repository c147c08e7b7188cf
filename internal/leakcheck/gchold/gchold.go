// Package gchold keeps the collector from hiding leaks. A collection closes a
// forgotten os.File, so during a check it runs only when memory calls for it,
// Go's or C's.
package gchold

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/sys"
)

// headroom is how much garbage may pile up before a collection runs after all.
const headroom = 256 << 20

// recheck is how soon the hold follows what has grown. Without that, the collector would
// run without pause once the live heap reached the limit.
const recheck = 10 * time.Millisecond

var hold struct {
	sync.Mutex
	holders int
	holding bool
	percent int   // is what to restore; it is negative if the collector was off already
	ceiling int64 // is the memory limit to restore
	limit   int64
	timer   *time.Timer

	cgoCalls int64 // is how many there had been at the last look
	leastC   int64 // is the least C memory that has been seen during the hold
	gaveWay  int   // counts the times that C memory has ended the hold
}

// A Hold lasts from Begin to End.
type Hold struct{ gaveWayBefore int }

// Begin holds the collector back until the last Hold ends. But C memory that waits for
// finalizers is invisible to the collector's limit. Once that has grown by the headroom,
// the collector runs as usual until the next Begin.
func Begin() *Hold {
	hold.Lock()
	defer hold.Unlock()
	hold.holders++
	if !hold.holding {
		take()
	}
	return &Hold{hold.gaveWay}
}

func take() {
	hold.percent = debug.SetGCPercent(-1)
	if hold.percent < 0 {
		return
	}
	hold.holding, hold.ceiling, hold.limit = true, debug.SetMemoryLimit(-1), 0
	hold.leastC = math.MaxInt64
	_, hold.cgoCalls = sys.CgoCalls()
	if chook.SeesHeap {
		hold.leastC = chook.Current.LiveBytes()
	}
	raise(goMemory())
	if goroutine.RealTime(time.Now()) { // A fake clock's timer could not be stopped from outside.
		hold.timer = time.AfterFunc(recheck, follow)
	}
}

// End undoes Begin. The last restores the collector's settings.
func (*Hold) End() {
	hold.Lock()
	defer hold.Unlock()
	hold.holders--
	if hold.holders == 0 && hold.holding {
		letGo()
	}
}

func letGo() {
	if hold.timer != nil {
		hold.timer.Stop()
	}
	hold.holding, hold.timer = false, nil
	debug.SetMemoryLimit(hold.ceiling)
	debug.SetGCPercent(hold.percent)
}

// GaveWay reports whether C memory has set the collector free during h, which may be nil.
func (h *Hold) GaveWay() bool {
	hold.Lock()
	defer hold.Unlock()
	return h != nil && hold.gaveWay > h.gaveWayBefore
}

func follow() {
	hold.Lock()
	defer hold.Unlock()
	switch {
	case hold.timer == nil:
	case cHasGrown():
		hold.gaveWay++
		letGo()
	default:
		raise(read("/gc/heap/live:bytes") + read("/memory/classes/heap/stacks:bytes"))
		hold.timer.Reset(recheck)
	}
}

// cHasGrown asks ctrace. Without that it takes the memory that is not Go's for C's.
func cHasGrown() bool {
	if calls, _ := sys.CgoCalls(); calls <= hold.cgoCalls {
		return false
	}
	now := chook.Current.LiveBytes()
	if !chook.SeesHeap {
		private, _ := privateMemory() // If the system does not say, there is no telling.
		now = max(private-goMemory(), 0)
	}
	hold.leastC = min(hold.leastC, now)
	_, hold.cgoCalls = sys.CgoCalls()
	return now-hold.leastC > headroom
}

func goMemory() int64 {
	return read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes")
}

func raise(inUse int64) {
	if limit := min(inUse+max(inUse, headroom), hold.ceiling); limit > hold.limit {
		hold.limit = limit
		debug.SetMemoryLimit(limit)
	}
}

// sample is kept, under the lock, so that the timer adds nothing to testing.AllocsPerRun.
var sample [1]metrics.Sample

func read(name string) int64 {
	sample[0].Name = name
	metrics.Read(sample[:])
	return int64(sample[0].Value.Uint64())
}
