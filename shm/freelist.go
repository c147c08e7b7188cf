package shm

import "math"

// A span is a range of a store. Its pages are warm if the kernel has them, with
// whatever was last written, and otherwise read as zeros.
type span struct {
	offset, size int
	warm         bool
}

func (s span) end() int { return s.offset + s.size }

// A freeList holds the unused ranges of a store. Each span that goes in or comes
// out costs time in the logarithm of their number.
type freeList struct {
	all  spanSet // It holds every free byte, warm or cold.
	warm spanSet // It holds the warm ones again, and is also indexed by size.
}

// newFreeList returns a list with size cold bytes.
func newFreeList(size int) freeList {
	l := freeList{warm: spanSet{bySize: &spanTree{bySize: true}}}
	l.put(span{size: size})
	return l
}

func (l *freeList) put(s span) {
	if s.size == 0 {
		return
	}
	l.all.add(s.offset, s.end())
	if s.warm {
		l.warm.add(s.offset, s.end())
	}
}

// take removes size contiguous bytes, and returns their parts in order. It
// prefers the tightest warm span, and then the lowest run of any kind.
func (l *freeList) take(size int) (parts []span, ok bool) {
	if size == 0 {
		return nil, true
	}
	found, ok := l.warm.bySize.firstFit(size)
	if !ok {
		found, ok = l.all.byOffset.firstFit(size)
	}
	if !ok {
		return nil, false
	}
	from, end := found.offset, found.offset+size
	l.all.cut(from, end)
	for from < end {
		before, after := l.warm.byOffset.around(from)
		to, warm := end, from < before.end()
		if warm {
			to = min(end, before.end())
			l.warm.cut(from, to)
		} else if after.size > 0 {
			to = min(end, after.offset)
		}
		parts = append(parts, span{from, to - from, warm})
		from = to
	}
	return parts, true
}

// largest returns the most that take can give.
func (l *freeList) largest() int { return l.all.byOffset.root.largest() }

// takeLastWarm removes up to size bytes from the end of the last warm span. There
// is one, and size is above zero.
func (l *freeList) takeLastWarm(size int) span {
	last, _ := l.warm.byOffset.around(math.MaxInt)
	size = min(size, last.size)
	s := span{last.end() - size, size, true}
	l.all.cut(s.offset, s.end())
	l.warm.cut(s.offset, s.end())
	return s
}

// A spanSet is a set of bytes, kept as spans that do not touch. It takes no note
// of warmth.
type spanSet struct {
	byOffset spanTree
	bySize   *spanTree // It is nil unless the set is searched by size.
}

// add puts in a range that is wholly outside the set.
func (set *spanSet) add(from, to int) {
	before, after := set.byOffset.around(from)
	if before.size > 0 && before.end() == from {
		set.remove(before)
		from = before.offset
	}
	if after.size > 0 && after.offset == to {
		set.remove(after)
		to = after.end()
	}
	set.insert(from, to)
}

// cut takes out a range that is wholly inside the set.
func (set *spanSet) cut(from, to int) {
	whole, _ := set.byOffset.around(from)
	set.remove(whole)
	set.insert(whole.offset, from)
	set.insert(to, whole.end())
}

func (set *spanSet) insert(from, to int) {
	if from == to {
		return
	}
	s := span{offset: from, size: to - from}
	set.byOffset.insert(s)
	if set.bySize != nil {
		set.bySize.insert(s)
	}
}

func (set *spanSet) remove(s span) {
	set.byOffset.remove(s)
	if set.bySize != nil {
		set.bySize.remove(s)
	}
}
