//go:build amd64 || arm64

package syshook

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

func endOf(start, size uintptr) uintptr {
	page := uintptr(sys.PageSize) - 1
	return (start + size + page) &^ page
}

func mapped(c call) {
	flags := c.args[3]
	m := Mapping{Signature: sign(), Private: flags&unix.MAP_ANONYMOUS != 0 && flags&unix.MAP_TYPE == unix.MAP_PRIVATE}
	m.Start, m.End = c.result, endOf(c.result, c.args[1])
	if flags&unix.MAP_ANONYMOUS == 0 {
		d, _ := procfs.Identify(c.fd(4)) // If it has been closed meanwhile, the mapping goes unnamed.
		m.File, m.Path = d.File, d.Target
	}
	replaceMappings(m.Start, m.End, m)
}

// remapped leaves a mapping to whoever first made it.
func remapped(c call) {
	if old := replaceMappings(c.args[0], endOf(c.args[0], c.args[1])); len(old) > 0 {
		m := old[0]
		m.Start, m.End = c.result, endOf(c.result, c.args[2])
		replaceMappings(m.Start, m.End, m)
	}
}

// attached records the first page of a segment, which is enough to find it by.
func attached(c call) {
	m := Mapping{Signature: sign(), Mapping: procfs.Mapping{Start: c.result, End: endOf(c.result, 1), Path: "/SYSV"}}
	replaceMappings(m.Start, m.End, m)
}

func unmapping(start, size uintptr) {
	mappings.Lock()
	defer mappings.Unlock() // A check that no longer finds it among the live must find it among the forgotten.
	for _, m := range replaceLocked(start, endOf(start, size)) {
		if patched.InFinalizer() {
			forgottenMappings.add(m.Signature, m.Mapping)
		}
	}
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
