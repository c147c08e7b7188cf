// Package gchold keeps the collector from hiding leaks. A collection closes a
// forgotten os.File, so during a check it runs only when memory calls for it.
package gchold

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// headroom is how much garbage may pile up before a collection runs after all.
const headroom = 256 << 20

// recheck is how soon the limit follows a heap that has really grown. Without
// that, the collector would run without pause once the live heap reached it.
const recheck = 50 * time.Millisecond

var hold struct {
	sync.Mutex
	holders int
	percent int   // is what to restore; it is negative if the collector was off already
	ceiling int64 // is the memory limit to restore
	limit   int64
	timer   *time.Timer
}

// Begin holds the collector back until the matching End.
func Begin() {
	hold.Lock()
	defer hold.Unlock()
	hold.holders++
	if hold.holders > 1 {
		return
	}
	hold.percent = debug.SetGCPercent(-1)
	if hold.percent < 0 {
		return
	}
	hold.ceiling = debug.SetMemoryLimit(-1)
	hold.limit = 0
	raise(read("/memory/classes/total:bytes") - read("/memory/classes/heap/released:bytes"))
	if goroutine.RealTime(time.Now()) { // A fake clock's timer could not be stopped from outside.
		hold.timer = time.AfterFunc(recheck, follow)
	}
}

// End undoes one Begin. The last restores the collector's settings.
func End() {
	hold.Lock()
	defer hold.Unlock()
	hold.holders--
	if hold.holders > 0 || hold.percent < 0 {
		return
	}
	if hold.timer != nil {
		hold.timer.Stop()
		hold.timer = nil
	}
	debug.SetMemoryLimit(hold.ceiling)
	debug.SetGCPercent(hold.percent)
}

func follow() {
	hold.Lock()
	defer hold.Unlock()
	if hold.timer != nil {
		raise(read("/gc/heap/live:bytes") + read("/memory/classes/heap/stacks:bytes"))
		hold.timer.Reset(recheck)
	}
}

func raise(inUse int64) {
	if limit := min(inUse+max(inUse, headroom), hold.ceiling); limit > hold.limit {
		hold.limit = limit
		debug.SetMemoryLimit(limit)
	}
}

func read(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
