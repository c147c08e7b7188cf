package quarantine

import (
	"math"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

const (
	// mostSpares bounds the mappings that are in use only because of the guard.
	mostSpares = 4096

	// mostBytes bounds the addresses of ranges and spares together. The Go heap cannot evict a
	// range, so most of a 32-bit address space stays free.
	mostBytes = min(64<<30, int64(sys.MaxSize/8))

	// The guard takes one part in so many of what the process has left.
	share = 8

	// A range may split the mapping around it in three.
	mappingsPerRange = 2
)

// spare counts the mappings that are in use only because of the guard. They cannot be evicted.
var spare struct {
	count int
	bytes int64
}

// An allowance is what the guard may hold now.
type allowance struct {
	ranges, spares int
	bytes          int64 // These are left for ranges and for further spares.
}

func room() allowance {
	mappings, bytes := unusedMappings()/share, mostBytes
	if limit, limited := sys.AddressSpaceLimit(); limited {
		status, _ := procfs.StatusOf(procfs.Self) // Without /proc, the limit is all that is known.
		bytes = min(bytes, (limit-status.AddressSpace+kept.bytes+spare.bytes)/share)
	}
	return allowance{min(mostRanges, mappings/2/mappingsPerRange), min(mostSpares, mappings/2), bytes - spare.bytes}
}

// lastLook is the latest count of the process's mappings.
var lastLook struct {
	unused    int
	goodUntil time.Duration
}

// unusedMappings returns about how many more mappings the kernel would allow without the guard.
// Counting takes time in proportion to their number, so the answer serves for far longer than it took.
func unusedMappings() int {
	const leastAge, agePerCost = 20 * time.Millisecond, 50
	began := goroutine.Now()
	if began < lastLook.goodUntil {
		return lastLook.unused
	}
	lastLook.unused = math.MaxInt32
	if count, err := procfs.CountMappings(procfs.Self); err == nil {
		if most := procfs.MaxMappings(); most > 0 {
			lastLook.unused = int(min(most-int64(count-kept.count-spare.count), math.MaxInt32))
		}
	}
	now := goroutine.Now()
	lastLook.goodUntil = now + max(leastAge, agePerCost*(now-began))
	return lastLook.unused
}

// Reserve reports whether one more spare mapping of a size may be kept. If so, it counts until Unreserve.
func Reserve(size int) bool {
	mu.Lock()
	defer mu.Unlock()
	limit := room()
	if spare.count >= limit.spares || int64(size) > limit.bytes {
		return false
	}
	spare.count++
	spare.bytes += int64(size)
	shrinkTo(limit.ranges, limit.bytes-int64(size))
	return true
}

// Unreserve undoes a Reserve.
func Unreserve(size int) {
	mu.Lock()
	defer mu.Unlock()
	spare.count--
	spare.bytes -= int64(size)
}
