package main

import (
	"testing"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
)

var memoryComparisons = []comparison{
	{
		work: "64 bytes from an arena, reset every 1,000", peerName: "`make([]byte, n)` on the heap",
		faster: 4, ours: timed(arenaBlocks), peer: timed(heapBlocks),
	},
}

const blocksPerReset = 1000

var (
	blockSize = 64
	block     []byte
)

var arenaBlocks = scoped(func(b *testing.B, s *lifecycle.Scope) {
	a, left := must(arena.New(s)), blocksPerReset
	for b.Loop() {
		var err error
		if block, err = arena.Slice[byte](a, blockSize); err != nil {
			check(err)
		}
		if left--; left == 0 {
			left = blocksPerReset
			check(a.Reset())
		}
	}
	block = nil
})

func heapBlocks(b *testing.B) {
	for b.Loop() {
		block = make([]byte, blockSize)
	}
}
