package shm

import (
	"cmp"
	"slices"
)

// A span is a range of a store. Its pages are warm if the kernel has them, with
// whatever was last written, and otherwise read as zeros.
type span struct {
	offset, size int
	warm         bool
}

func (s span) end() int { return s.offset + s.size }

// A freeList holds spans in order. Neighbours that touch differ in warmth.
type freeList []span

func (l *freeList) put(s span) {
	if s.size == 0 {
		return
	}
	list := *l
	from, _ := slices.BinarySearchFunc(list, s.offset, func(t span, offset int) int { return cmp.Compare(t.offset, offset) })
	to := from
	if to < len(list) && list[to].offset == s.end() && list[to].warm == s.warm {
		s.size += list[to].size
		to++
	}
	if from > 0 && list[from-1].end() == s.offset && list[from-1].warm == s.warm {
		from--
		s.offset, s.size = list[from].offset, s.size+list[from].size
	}
	*l = slices.Replace(list, from, to, s)
}

// take removes size contiguous bytes, and returns their parts in order. It
// prefers the tightest warm span, and then the lowest run of any kind.
func (l *freeList) take(size int) (parts []span, ok bool) {
	list, at := *l, -1
	for i, s := range list {
		if s.warm && s.size >= size && (at < 0 || s.size < list[at].size) {
			at = i
		}
	}
	for start, run := range list.runs {
		if at >= 0 {
			break
		} else if run >= size {
			at = start
		}
	}
	if at < 0 {
		return nil, size == 0
	}
	next := at
	for size > 0 {
		s := &list[next]
		n := min(size, s.size)
		parts, size = append(parts, span{s.offset, n, s.warm}), size-n
		if s.offset, s.size = s.offset+n, s.size-n; s.size == 0 {
			next++
		}
	}
	*l = slices.Delete(list, at, next)
	return parts, true
}

// runs yields the first index and the size of each stretch of touching spans.
func (l freeList) runs(yield func(start, size int) bool) {
	start := 0
	for i, s := range l {
		if i+1 == len(l) || l[i+1].offset != s.end() {
			if !yield(start, s.end()-l[start].offset) {
				return
			}
			start = i + 1
		}
	}
}

func (l freeList) largest() (size int) {
	for _, run := range l.runs {
		size = max(size, run)
	}
	return size
}

// takeLastWarm removes up to size bytes from the end of the last warm span.
func (l *freeList) takeLastWarm(size int) span {
	i := len(*l) - 1
	for !(*l)[i].warm {
		i--
	}
	s := &(*l)[i]
	size = min(size, s.size)
	s.size -= size
	taken := span{s.end(), size, true}
	if s.size == 0 {
		*l = slices.Delete(*l, i, i+1)
	}
	return taken
}
