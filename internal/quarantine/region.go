package quarantine

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
)

// A Region is a writable, shared mapping of a whole file, whose pages have one tenant after another.
//
// A tenant that leaves has its pages shut in the mapping. For as long as they are, their next tenants
// each get a view: a mapping of the same pages at other addresses. So only reuse costs a mapping, and
// a tenant that came before tracing was on is guarded too.
type Region struct {
	fd  int
	mem []byte

	shut  atomic.Int32     // It counts the records that are parts of mem.
	views map[*byte][]byte // It holds the views that have tenants, by their first byte.
}

// NewRegion returns the Region of mem, which maps fd from its start. The caller keeps fd open.
func NewRegion(fd int, mem []byte) *Region { return &Region{fd: fd, mem: mem} }

func (g *Region) hasShutRanges() bool { return g != nil && g.shut.Load() > 0 }

// Enter returns the addresses at which a new tenant reaches some whole pages.
func (g *Region) Enter(offset, size int) []byte {
	mem := g.mem[offset : offset+size : offset+size]
	if !g.hasShutRanges() || !g.isShut(mem) {
		return mem
	}
	if view := g.newView(offset, size); view != nil {
		return view
	}
	g.giveWay(mem)
	return mem
}

// IsView reports whether some memory that came from Enter lies outside the Region's own mapping.
func (g *Region) IsView(mem []byte) bool { return len(mem) > 0 && !overlap(mem, g.mem) }

// giveWay stops guarding the ranges that overlap mem.
func (g *Region) giveWay(mem []byte) {
	mu.Lock()
	defer mu.Unlock()
	for r := g.recordIn(mem); r != nil; r = g.recordIn(mem) {
		r.letGo()
	}
}

func (g *Region) isShut(mem []byte) bool {
	mu.Lock()
	defer mu.Unlock()
	return g.recordIn(mem) != nil
}

// recordIn returns a record that shuts some part of mem, or nil.
func (g *Region) recordIn(mem []byte) *record {
	for n := range kept.count {
		if r := nth(n); r.region == g && overlap(r.mem, mem) {
			return r
		}
	}
	return nil
}

func addressOf(mem []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(mem))) }

func overlap(a, b []byte) bool {
	return max(addressOf(a), addressOf(b)) < min(addressOf(a)+uintptr(len(a)), addressOf(b)+uintptr(len(b)))
}

// newView returns nil if there is to be none.
func (g *Region) newView(offset, size int) []byte {
	if !Reserve(size) {
		return nil
	}
	view, err := sys.MapSpare(g.fd, int64(offset), size)
	if err != nil {
		Unreserve(size)
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	if g.views == nil {
		g.views = map[*byte][]byte{}
	}
	g.views[&view[0]] = view
	return view
}

// Leave takes back what Enter returned. The pages may have a new tenant only afterwards.
func (g *Region) Leave(mem []byte, e Ending) error {
	traced := tracing.Enabled()
	if !g.IsView(mem) {
		if traced && len(mem) > 0 {
			g.shutIfThereIsRoom(mem, e)
		}
		return nil
	}
	if !traced { // Nothing would ever evict the shut ranges, and each reuse would pay for them.
		g.giveWay(g.mem)
	}
	return g.dropView(mem, e)
}

func (g *Region) shutIfThereIsRoom(mem []byte, e Ending) {
	mu.Lock()
	defer mu.Unlock()
	limit := room()
	if limit.ranges <= 0 {
		return
	}
	shrinkTo(limit.ranges-1, limit.bytes)
	if sys.Shut(mem) != nil {
		g.unshut(mem)
		return
	}
	add(mem, e, g)
}

func (g *Region) dropView(view []byte, e Ending) error {
	mu.Lock()
	delete(g.views, &view[0])
	mu.Unlock()
	Unreserve(len(view))
	return Retire(view, e)
}

// unshut gives access to a range, and in a shortage to all the others too.
func (g *Region) unshut(mem []byte) {
	if sys.Unshut(mem) != nil { // The kernel joins shut neighbours, and has no mapping left to part them with.
		_ = sys.Unshut(g.mem) // This parts nothing.
	}
}

// Retire is the function [Retire] for the mapping, and for the views of tenants that never left,
// which would keep the file alive. No other method may be running, or be called later.
func (g *Region) Retire(e Ending) (err error) {
	for _, view := range g.views {
		err = errors.Join(err, g.dropView(view, e))
	}
	return errors.Join(err, retire(g.mem, e, g))
}

// disown parts the records from a Region that is ending. If its addresses are kept, so are their labels.
func (g *Region) disown(covered bool) {
	for n := 0; g.hasShutRanges(); n++ {
		if r := nth(n); r.region == g {
			r.region, r.covered = nil, covered
			if !covered {
				r.mem = nil
			}
			g.shut.Add(-1)
		}
	}
}
