// Package quarantine makes a stale slice fault while tracing is on, and knows whose it was.
//
// The kernel gives a freed address to the very next mapping, and stores and arenas reuse their
// own, so a stale slice would quietly read another resource. Here the latest ranges that have
// ended are kept unreadable, and their next tenants are given other addresses. All of it is best
// effort: when something is short, the oldest ranges go, or a range is not guarded at all.
//
// The tenure command links this package into every program, so it may not import multierr.
package quarantine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
)

// mostRanges is how many ranges are kept.
const mostRanges = 256

// A record is a range that faults. It keeps nothing of its own on the Go heap, where a growth
// check would see the quarantine fill.
type record struct {
	mem   []byte // It is nil in a record that has been let go.
	label label

	// With neither of these set, mem is a blank mapping that the quarantine owns.
	region  *Region // The range is a part of this live mapping, without access.
	covered bool    // The range is a part of a newer record's mapping, and is only kept for its label.
}

// mu guards kept, spare, lastLook and the views of each Region.
var mu sync.Mutex

// kept is a ring of records.
var kept struct {
	records       [mostRanges]record
	oldest, count int
	bytes         int64 // It is the size of the mappings that the records own.
}

// Lost counts the ranges whose addresses another thread took before they could be guarded. Only
// Windows, which replaces a view in two steps, can lose one.
var Lost atomic.Int64

// nth returns a record by age, where zero is the oldest.
func nth(n int) *record { return &kept.records[(kept.oldest+n)%mostRanges] }

// Retire takes over a mapping, or whole pages of one. It releases their memory, and while tracing
// keeps their addresses.
func Retire(mem []byte, e Ending) error { return retire(mem, e, nil) }

// retire is Retire for a mapping that may be that of a Region.
func retire(mem []byte, e Ending, of *Region) error {
	if len(mem) == 0 {
		return nil
	}
	if !tracing.Enabled() && !of.hasShutRanges() {
		return sys.Unmap(mem)
	}
	// Freeing many pages is slow, so it is done outside the lock, unless an eviction could give
	// access to a part of mem meanwhile.
	unmapped := false
	blank := func() bool {
		if !tracing.Enabled() || int64(len(mem)) > mostBytes {
			return false
		}
		err := sys.Blank(mem)
		unmapped = errors.Is(err, sys.ErrUnmapped)
		return err == nil
	}
	underLock := of.hasShutRanges()
	blanked := !underLock && blank()
	mu.Lock()
	defer mu.Unlock()
	if underLock {
		blanked = blank()
	}
	limit := room()
	keep := blanked && limit.ranges > 0 && int64(len(mem)) <= limit.bytes
	of.disown(keep)
	if unmapped {
		Lost.Add(1)
		return nil // The addresses may be somebody else's by now.
	}
	if !keep {
		return sys.Unmap(mem)
	}
	shrinkTo(limit.ranges-1, limit.bytes-int64(len(mem)))
	add(mem, e, nil)
	return nil
}

// add needs a free place in the ring.
func add(mem []byte, e Ending, in *Region) {
	r := nth(kept.count)
	r.label.set(e)
	r.mem, r.region = mem, in
	kept.count++
	if in == nil {
		kept.bytes += int64(len(mem))
	} else {
		in.shut.Add(1)
	}
}

// Empty lets every range go, and reports whether there was one.
func Empty() bool {
	mu.Lock()
	defer mu.Unlock()
	had := kept.count > 0
	shrinkTo(0, 0)
	return had
}

// shrinkTo lets the oldest ranges go until the rest are within both bounds.
func shrinkTo(ranges int, bytes int64) {
	for kept.count > 0 && (kept.count > ranges || kept.bytes > bytes) {
		nth(0).letGo()
		kept.oldest, kept.count = (kept.oldest+1)%mostRanges, kept.count-1
	}
}

func (r *record) letGo() {
	switch {
	case r.region != nil:
		r.region.unshut(r.mem)
		r.region.shut.Add(-1)
	case r.mem != nil && !r.covered:
		sys.UnmapSpare(r.mem)
		kept.bytes -= int64(len(r.mem))
	}
	r.mem, r.region, r.covered = nil, nil, false
}
