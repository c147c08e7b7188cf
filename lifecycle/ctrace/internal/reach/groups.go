//go:build linux

package reach

import (
	"cmp"
	"iter"
	"slices"
)

// Unreached returns the serials of the suspects that have not been reached, in order.
func (s *Search) Unreached() (serials []uint64) {
	for i := range s.blocks {
		if s.owners[i] != reached {
			serials = append(serials, s.blocks[i].Serial)
		}
	}
	slices.Sort(serials)
	return serials
}

// Lost lists the suspects that have not been reached, each with its root: a block that leads
// to it, and that no other leads to. In a ring that is the oldest. It ends the search.
func (s *Search) Lost() iter.Seq2[*Block, *Block] {
	// The owner of a lost block is one more than the index of a block that leads to it.
	byAge := make([]int32, 0, s.left)
	for i := range s.blocks {
		if s.owners[i] == 0 {
			byAge = append(byAge, int32(i))
		}
	}
	slices.SortFunc(byAge, func(a, b int32) int { return cmp.Compare(s.blocks[a].Serial, s.blocks[b].Serial) })
	var root int32
	claim := func(word uintptr) {
		switch i := s.find(word); {
		case i < 0:
		case s.owners[i] == 0:
			s.owners[i], s.pending = root+1, append(s.pending, int32(i))
		case s.owners[i] == int32(i)+1: // An earlier root hangs from this one, with all that it has.
			s.owners[i] = root + 1
		}
	}
	for _, root = range byAge {
		if s.owners[root] != 0 {
			continue
		}
		s.owners[root], s.pending = root+1, append(s.pending, root)
		for len(s.pending) > 0 {
			s.eachWord(s.blocks[s.pop()].span(), claim)
		}
	}
	return func(yield func(block, root *Block) bool) {
		for _, i := range byAge {
			if !yield(&s.blocks[i], &s.blocks[s.rootOf(i)]) {
				return
			}
		}
	}
}

// rootOf shortens the path as it goes, so that a long list costs linear time.
func (s *Search) rootOf(i int32) int32 {
	root := i
	for s.owners[root] != root+1 {
		root = s.owners[root] - 1
	}
	for i != root {
		i, s.owners[i] = s.owners[i]-1, root+1
	}
	return root
}

// EachValue calls fn with what a block may hold as an address or as an int.
func (s *Search) EachValue(b *Block, fn func(uintptr)) {
	// A block of one int has no whole word, but its chunk has.
	s.eachWord(Span{b.Start, b.Start + (b.Size+wordSize-1)&^(wordSize-1)}, func(word uintptr) {
		fn(word)
		fn(uintptr(uint32(word)))
		fn(uintptr(uint64(word) >> 32))
	})
}
