package main

import (
	"errors"
	"os"
	"testing"

	edsrzf "github.com/edsrzf/mmap-go"
	"modernc.org/memory"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

var memoryComparisons = []comparison{
	{
		work: "64 bytes from an arena, reset every 1,000", peerName: "`make([]byte, n)` on the heap",
		faster: 4, ours: timed(arenaBlocks), peer: timed(heapBlocks),
	},
	{work: "64 bytes from an arena, reset every 1,000", peerName: "`modernc.org/memory`", faster: 1, ours: timed(arenaBlocks), peer: timed(moderncBlocks)},
	{work: "64 bytes from an arena, reset every 1,000", peerName: "cgo `calloc`", faster: 1, ours: timed(arenaBlocks), peer: timed(callocBlocks)},
	{work: "open and close a mapping", peerName: "`edsrzf/mmap-go`", faster: 1, ours: timed(openMapping), peer: repeat(openEdsrzf)},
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
	sink += len(block)
	block = nil
})

func heapBlocks(b *testing.B) {
	for b.Loop() {
		block = make([]byte, blockSize)
	}
}

func moderncBlocks(b *testing.B) {
	var allocator memory.Allocator
	live := make([][]byte, 0, blocksPerReset)
	for b.Loop() {
		if live = append(live, must(allocator.Calloc(blockSize))); len(live) == blocksPerReset {
			for _, p := range live {
				check(allocator.Free(p))
			}
			live = live[:0]
		}
	}
	check(allocator.Close())
}

const mappedFile = "/bin/sh"

var openMapping = scoped(func(b *testing.B, s *lifecycle.Scope) {
	for b.Loop() {
		check(must(mmap.Open(s, mappedFile)).Close())
	}
})

func openEdsrzf() error {
	f := must(os.Open(mappedFile))
	m := must(edsrzf.Map(f, edsrzf.RDONLY, 0))
	return errors.Join(f.Close(), m.Unmap())
}
