//go:build linux

package reach

import (
	"cmp"
	"slices"
)

// A block that one search has found lost is an older block to the next. Its pointers go
// stale as what they led to is freed and reused, so in a run with many leaks, the earlier
// would hide the later. But a block that has not changed cannot point to a newer one.

// An abandonedBlock has its address inverted, since it lies on the Go heap.
type abandonedBlock struct{ inverted, size, digest uintptr }

func (b abandonedBlock) span() Span { return Span{^b.inverted, ^b.inverted + b.size} }

// Abandoned remembers the blocks that searches have found lost. The zero value is empty.
type Abandoned struct {
	blocks []abandonedBlock
	sorted bool
}

// Add remembers a block.
func (a *Abandoned) Add(s *Search, b *Block) {
	a.blocks, a.sorted = append(a.blocks, abandonedBlock{^b.Start, b.Size, s.digest(b.span())}), false
}

// scramble keeps a digest from looking like an address.
const scramble = 0x9e3779b97f4a7c15 >> (64 - 8*wordSize)

func (s *Search) digest(of Span) (digest uintptr) {
	s.eachWord(of, func(word uintptr) { digest = (digest ^ word ^ word>>17) * scramble })
	return digest
}

// prune forgets the blocks that have changed, and those that hold nothing to go stale.
func (a *Abandoned) prune(s *Search) {
	if !a.sorted {
		slices.SortFunc(a.blocks, func(x, y abandonedBlock) int { return cmp.Compare(^x.inverted, ^y.inverted) })
		a.blocks, a.sorted = slices.Compact(a.blocks), true
	}
	a.blocks = slices.DeleteFunc(a.blocks, func(b abandonedBlock) bool { return b.digest == 0 || s.digest(b.span()) != b.digest })
}

// fills reports whether a chunk holds an abandoned block and nothing else.
func (a *Abandoned) fills(contents Span) bool {
	i, found := slices.BinarySearchFunc(a.blocks, contents.Start, func(b abandonedBlock, at uintptr) int { return cmp.Compare(^b.inverted, at) })
	return found && contents.End-a.blocks[i].span().End < 2*smallestChunk
}

// large returns the blocks that may have mappings of their own.
func (a *Abandoned) large() (spans []Span) {
	for _, b := range a.blocks {
		if b.size >= 64<<10 {
			spans = append(spans, b.span())
		}
	}
	return spans
}
