package syshook

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
)

// A Mapping is one that Go code has made.
type Mapping struct {
	origin.Signature
	procfs.Mapping      // has the addresses, the file and its path
	Private        bool // and anonymous, so that /proc cannot tell it from its neighbours
}

var mappings struct {
	sync.Mutex
	list []Mapping // is in order of address
}

// Mappings lists them in order of address.
func Mappings() []Mapping {
	mappings.Lock()
	defer mappings.Unlock()
	return slices.Clone(mappings.list)
}

// replaceMappings puts any mappings that are given in the place of the addresses from start to
// end, and returns the parts that were there.
func replaceMappings(start, end uintptr, with ...Mapping) (gone []Mapping) {
	mappings.Lock()
	defer mappings.Unlock()
	return replaceLocked(start, end, with...)
}

func replaceLocked(start, end uintptr, with ...Mapping) (gone []Mapping) {
	first, _ := slices.BinarySearchFunc(mappings.list, start+1, func(m Mapping, at uintptr) int { return cmp.Compare(m.End, at) })
	last := first
	for ; last < len(mappings.list) && mappings.list[last].Start < end; last++ {
		m := mappings.list[last]
		if before := m; m.Start < start {
			before.End, m.Start = start, start
			with = slices.Insert(with, 0, before)
		}
		if after := m; m.End > end {
			after.Start, m.End = end, end
			with = append(with, after)
		}
		gone = append(gone, m)
	}
	mappings.list = slices.Replace(mappings.list, first, last, with...)
	return gone
}
