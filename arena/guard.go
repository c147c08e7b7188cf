package arena

import (
	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
)

// While tracing, a chunk that is taken back moves to new addresses, and the old ones fault. Its size
// and its offsets stay as they were, so the arena grows and is charged just as it is without the guard.

// A remnant is the pages that a chunk has left behind in a move, because they hold allocations from
// before the mark. The page that the mark is in is both here and in the chunk.
type remnant struct {
	mem      []byte
	from     int // Its allocations begin at this offset of the chunk, which is in its first page.
	reserved int // This size was given to quarantine.Reserve.
}

// mostRemnants bounds the pages that one chunk holds twice.
const mostRemnants = 128

func roundDown(n int) int { return n &^ (sys.PageSize - 1) }

// A retreat is one Reset or Rewind.
type retreat struct {
	arena *Arena
	verb  string

	decided, guarded bool // The pace is asked once for all of its chunks.
}

func (r *retreat) ending() quarantine.Ending {
	if !tracing.Enabled() {
		return quarantine.Ending{}
	}
	return quarantine.EndedBy(r.arena.home.Path(), r.verb, origin.Here())
}

// takeBack leaves c zeroed from an offset on.
func (r *retreat) takeBack(c *chunk, to int) {
	c.trimRemnants(to, r.ending)
	// Allocations that share their only page with older ones cannot be made to fault.
	canFault := c.used > c.from && (to <= c.from || c.used > sys.RoundUp(to))
	if canFault && tracing.Enabled() && r.isGuarded(c, to) && c.move(to, r.arena.widest, r.ending()) {
		return
	}
	clear(c.mem[max(to, c.from):max(c.used, c.from)])
	c.from = min(c.from, to)
}

// isGuarded decides at the first chunk, which is the only one that can leave a remnant.
func (r *retreat) isGuarded(c *chunk, to int) bool {
	if !r.decided {
		lostPages := 0
		if to > c.from {
			lostPages = (c.used - to) / sys.PageSize
		}
		r.decided, r.guarded = true, r.arena.pace.allows(goroutine.Now(), lostPages)
	}
	return r.guarded
}

// move gives c new addresses for all that lies after an offset, if there is room for them.
func (c *chunk) move(to, align int, e quarantine.Ending) (moved bool) {
	start, end, stays := roundDown(c.from), sys.RoundUp(to), to > c.from
	if stays && (len(c.remnants) == mostRemnants || !quarantine.Reserve(end-start)) {
		return false
	}
	old := c.mem
	twin, inherited := quarantine.Twin(old, align, !stays)
	if twin == nil {
		if stays {
			quarantine.Unreserve(end - start)
		}
		return false
	}
	if inherited {
		clear(twin[c.from:c.used])
	}
	if stays {
		clear(old[to:end])
		c.remnants = append(c.remnants, remnant{old[start:end], c.from, end - start})
		if start > 0 {
			sys.UnmapSpare(old[:start]) // Nothing was ever allocated there.
		}
		old = old[end:]
	}
	c.mem, c.from = twin, to
	c.promise.Place(twin)
	leaveBehind(old, e)
	return true
}

// leaveBehind retires addresses that a chunk has moved from. That can fail only for want of mappings,
// and the guard must not be why a Reset fails.
func leaveBehind(mem []byte, e quarantine.Ending) { _ = quarantine.Retire(mem, e) }

// trimRemnants retires the pages of remnants that lie wholly after an offset.
func (c *chunk) trimRemnants(to int, ending func() quarantine.Ending) {
	for len(c.remnants) > 0 {
		last := &c.remnants[len(c.remnants)-1]
		if last.from < to {
			if keep := sys.RoundUp(to) - roundDown(last.from); keep < len(last.mem) {
				leaveBehind(last.mem[keep:], ending())
				last.mem = last.mem[:keep]
			}
			return
		}
		quarantine.Unreserve(last.reserved)
		leaveBehind(last.mem, ending())
		*last = remnant{}
		c.remnants = c.remnants[:len(c.remnants)-1]
	}
}
