// Package vm takes and returns address space for mmap, arena and shm.
package vm

import (
	"errors"
	"sync"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
)

// The kernel gives a freed address to the very next mapping, so a stale slice
// would quietly read another resource. With tracing on, the latest ranges are
// kept, empty and unreadable, so that it faults instead.
const (
	quarantineRanges = 64

	// The Go heap cannot evict a range, so most of a 32-bit address space stays free.
	quarantineBytes = int(min(16<<30, int64(sys.MaxSize/8)))
)

var quarantine struct {
	sync.Mutex
	ranges [][]byte // oldest first
	bytes  int64
}

// Map is sys.Map, but a length of zero maps nothing and succeeds.
func Map(fd int, offset int64, length int, access sys.Access, mode sys.Mode) ([]byte, error) {
	if length == 0 {
		return []byte{}, nil
	}
	mem, err := sys.Map(fd, offset, length, access, mode)
	if errors.Is(err, syscall.ENOMEM) {
		// A debugging aid must not be why the address space ran out.
		if freed, _ := evict(0, 0); freed {
			return sys.Map(fd, offset, length, access, mode)
		}
	}
	return mem, err
}

// Unmap releases what Map returned.
func Unmap(mem []byte) error {
	if len(mem) == 0 {
		return nil
	}
	if !tracing.Enabled() || len(mem) > quarantineBytes || sys.Blank(mem) != nil {
		return sys.Unmap(mem)
	}
	quarantine.Lock()
	quarantine.ranges = append(quarantine.ranges, mem)
	quarantine.bytes += int64(len(mem))
	quarantine.Unlock()
	_, err := evict(quarantineRanges, quarantineBytes)
	return err
}

func evict(keepRanges, keepBytes int) (freed bool, err error) {
	quarantine.Lock()
	defer quarantine.Unlock()
	for len(quarantine.ranges) > keepRanges || quarantine.bytes > int64(keepBytes) {
		oldest := quarantine.ranges[0]
		quarantine.ranges = quarantine.ranges[1:]
		quarantine.bytes -= int64(len(oldest))
		freed, err = true, multierr.Append(err, sys.Unmap(oldest))
	}
	return freed, err
}
