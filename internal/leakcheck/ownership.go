package leakcheck

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
)

// An ownership lists the kernel objects that entries account for, so that they are
// reported once, as those entries.
type ownership struct {
	fds, pids map[int]bool
	memory    []span // is in order
}

func ownedBy(live []*origin.Record) *ownership {
	owned := &ownership{fds: map[int]bool{}, pids: map[int]bool{}}
	for _, r := range live {
		d, _ := r.Entry.Describe(r)
		if d.Conn != nil {
			if raw, err := d.Conn.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { owned.fds[int(fd)] = true }) // fails if it is closed
			}
		}
		for _, fd := range d.FDs {
			owned.fds[fd] = true
		}
		for _, pid := range d.PIDs {
			owned.pids[pid] = true
		}
		if page := uintptr(sys.PageSize) - 1; d.End > d.Start {
			owned.memory = append(owned.memory, span{d.Start &^ page, (d.End + page) &^ page})
		}
	}
	owned.memory = merged(owned.memory)
	return owned
}

// A span is the addresses from start up to end.
type span struct{ start, end uintptr }

// merged sorts spans, and joins those that overlap.
func merged(spans []span) (list []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		if last := len(list) - 1; last >= 0 && s.start <= list[last].end {
			list[last].end = max(list[last].end, s.end)
		} else {
			list = append(list, s)
		}
	}
	return list
}

// firstAfter returns the index of the first of a sorted list that ends after an address.
func firstAfter[T any](list []T, address uintptr, end func(T) uintptr) int {
	i, _ := slices.BinarySearchFunc(list, address+1, func(t T, at uintptr) int { return cmp.Compare(end(t), at) })
	return i
}

// without returns the parts of s outside holes, which are in order and do not overlap.
func (s span) without(holes []span) (parts []span) {
	for _, h := range holes[firstAfter(holes, s.start, func(h span) uintptr { return h.end }):] {
		if h.start >= s.end {
			break
		}
		if h.start > s.start {
			parts = append(parts, span{s.start, h.start})
		}
		s.start = h.end
	}
	if s.start < s.end {
		parts = append(parts, s)
	}
	return parts
}
