// Package origin knows who made a thing: the stack, and the test. It is all that the
// scopes and the leak checker have in common. The scopes register each entry here
// while tracing is on or a check runs, and the checker reads the registry.
package origin

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/units"
)

// An Entry is a scope or a resource, as the checker can ask about it. Its memory may
// be reused, so a method that takes its Record answers only while that is still its own.
type Entry interface {
	// Describe reports false once the entry has ended.
	Describe(*Record) (Description, bool)
	// Path is empty once the entry has ended.
	Path(*Record) string
	// Resources yields a resource itself, or all that a scope and its descendants hold.
	Resources(r *Record, yield func(Resource))
	// Owner returns the scope that owns the entry, or nil for a root.
	Owner() Entry
}

// A Description is what an entry is, and what stands behind it in the kernel.
type Description struct {
	Scope, Permanent bool
	Backing
	Conn syscall.Conn // is the value itself, if that is an os.File or the like
}

// Backing is lifecycle.Backing, with only the addresses of its memory.
type Backing struct {
	FDs, PIDs  []int
	Start, End uintptr
}

// A Resource is an entry that is not a scope.
type Resource struct {
	Name   string
	Cost   units.Usage
	Shared any // is the same for all owners of one value, and nil if it has only one
}

// A Maker says when and by whom something was made.
type Maker struct {
	Stamp Stamp
	label goroutine.Label

	// The low halves of the goroutines' numbers are enough to tell them apart in a
	// test binary, and they are zero in any other.
	goroutine, creator uint32
}

// A Record is the origin of one live entry. It takes 64 bytes.
type Record struct {
	Entry Entry
	Maker
	Stack Stack // is zero with tracing off

	judged       atomic.Bool
	older, newer *Record
}

// Judged reports whether a test has reported the entry, or chosen to ignore it.
func (r *Record) Judged() bool { return r.judged.Load() }

// MarkJudged keeps other checks from reporting the entry.
func (r *Record) MarkJudged() { r.judged.Store(true) }

// A Stamp is a reading of the finest monotonic clock, moved on where need be so that no two are
// equal. So stamps put entries and checks in one order, even on a coarse clock.
type Stamp time.Duration

var registry struct {
	sync.Mutex
	newest *Record
	latest Stamp
	listed Stamp // is what latest was at the last call of Live
}

// spareRecords holds records that have ended before Live could show them to anybody.
var spareRecords = sync.Pool{New: func() any { return new(Record) }}

// stampAt returns the next Stamp. The registry is locked.
func stampAt(now Stamp) Stamp {
	registry.latest = max(now, registry.latest+1)
	return registry.latest
}

// Now returns a Stamp that is later than that of every registered entry.
func Now() Stamp {
	registry.Lock()
	defer registry.Unlock()
	return stampAt(readClock())
}

// New returns the Record of an entry that the caller is making. It takes no lock.
func New() *Record {
	r := spareRecords.Get().(*Record)
	r.Stamp, r.label = readClock(), goroutine.CurrentLabel()
	if tracing.Enabled() {
		r.Stack = Here()
	}
	if tracing.TestBinary {
		self, creator := goroutine.Lineage()
		r.goroutine, r.creator = uint32(self), uint32(creator)
		noteMaker(r.goroutine)
	}
	return r
}

// Register lists r as the origin of e, until Unregister.
func (r *Record) Register(e Entry) {
	r.Entry = e
	registry.Lock()
	r.Stamp, r.older = stampAt(r.Stamp), registry.newest
	if r.older != nil {
		r.older.newer = r
	}
	registry.newest = r
	registry.Unlock()
}

// Unregister is called when the entry ends. The caller must forget r, which may be reused.
func (r *Record) Unregister() {
	registry.Lock()
	if r.newer != nil {
		r.newer.older = r.older
	} else {
		registry.newest = r.older
	}
	if r.older != nil {
		r.older.newer = r.newer
	}
	r.older, r.newer = nil, nil
	unseen := r.Stamp > registry.listed
	registry.Unlock()
	if unseen {
		*r = Record{}
		spareRecords.Put(r)
	}
}

// Live returns the registered records, oldest first.
func Live() (list []*Record) {
	registry.Lock()
	defer registry.Unlock()
	registry.listed = registry.latest
	for r := registry.newest; r != nil; r = r.older {
		list = append(list, r)
	}
	slices.Reverse(list)
	return list
}
