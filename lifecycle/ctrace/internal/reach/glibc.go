//go:build linux

package reach

import (
	"os"
	"runtime/debug"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/procfs"
)

// The tracer records no block that is older than the check, yet such a block may be all
// that points to a new one. So this walks glibc's heaps, and reads the chunks in use. A heap
// that it cannot make sense of is read whole, which may hide a leak but never invents one.

// A chunk begins with two words, of which the second is its size and three flags. The first
// belongs to the chunk before, while that is in use.
const (
	chunkHeader     = 2 * wordSize
	previousIsInUse = 1
	sizeFlags       = 7
	smallestChunk   = 4 * wordSize
)

// heapSize is the size and the alignment of each heap but the first.
const heapSize = 8 << 20 * wordSize

// fromHeaps follows the pointers in older blocks, and returns the spans that it has dealt with.
func (s *Search) fromHeaps(p *Process, regions []procfs.Mapping) (done []Span) {
	done = make([]Span, 0, 2*len(regions)) // It must leave no copies behind.
	walk := func(heap Span, firstChunks Span) {
		for first := firstChunks.Start; first <= firstChunks.End; first += chunkHeader {
			if chunks := (Span{first, heap.End}); eachChunkInUse(chunks, p.CacheMark, func(Span) {}) {
				if eachChunkInUse(chunks, p.CacheMark, func(contents Span) { s.fromOlderBlock(contents, p.Abandoned) }) {
					done = append(done, heap)
				}
				return
			}
		}
	}
	if start, err := procfs.HeapStart(); err == nil && start < p.ProgramBreak {
		start = (start + chunkHeader - 1) &^ (chunkHeader - 1)
		walk(Span{start, p.ProgramBreak}, Span{start, start})
	}
	for _, r := range regions {
		for base := (r.Start + heapSize - 1) &^ (heapSize - 1); base < r.End && r.Writable && r.Path == ""; base += heapSize {
			if !p.isGos(base) && s.pages.isTouched(base) {
				if heap, firstChunks, ok := heapAt(base); ok {
					walk(heap, firstChunks)
					done = append(done, Span{heap.End, min(base+heapSize, r.End)}) // It has been trimmed.
				}
			}
		}
	}
	return done
}

func (p *Process) isGos(address uintptr) bool {
	for _, s := range p.GoMemory {
		if s.Start <= address && address < s.End {
			return true
		}
	}
	return false
}

// heapAt reads the header of a heap: its arena, the heap before it, its size, and how much of
// it is writable. An arena follows the header of its first heap, and has a size that differs
// between versions, so the first chunk is known only to lie in a range.
func heapAt(base uintptr) (heap, firstChunks Span, ok bool) {
	const leastArena, mostArena = 256 * wordSize, 300 * wordSize
	word := func(at, i uintptr) uintptr { w, _ := heapdump.Load(at + i*wordSize); return w }
	arena, size, writable := word(base, 0), word(base, 2), word(base, 3)
	header := arena % heapSize
	if header != 4*wordSize && header != 6*wordSize || word(arena-header, 0) != arena ||
		size == 0 || size > writable || writable > heapSize || size%uintptr(os.Getpagesize()) != 0 {
		return heap, firstChunks, false
	}
	firstChunks = Span{base + header, base + header}
	if arena-header == base {
		firstChunks = Span{arena + leastArena, arena + mostArena}
	}
	return Span{base, base + size}, firstChunks, true
}

// eachChunkInUse calls fn with the contents of each chunk that the program holds, and
// reports whether the chunks lead exactly to the end. They may not if another thread is
// allocating.
//
//go:norace
func eachChunkInUse(chunks Span, cacheMark uintptr, fn func(Span)) (whole bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer endAtFault()
	// The last chunk is free. In a heap that has filled up, two headers follow it as a fence.
	for at := chunks.Start; chunks.End-at > smallestChunk; {
		size := load(at+wordSize) &^ sizeFlags
		if size < smallestChunk || size%chunkHeader != 0 || size > chunks.End-at {
			return false
		}
		next := at + size
		if next < chunks.End && load(next+wordSize)&previousIsInUse != 0 && !isSetAside(at, cacheMark) {
			fn(Span{at + chunkHeader, next + wordSize})
		}
		at = next
	}
	return true
}

// isSetAside reports whether a chunk that looks in use has been freed, and lies in a thread's
// cache or in the tracer's quarantine.
func isSetAside(chunk, cacheMark uintptr) bool {
	at := chunk + chunkHeader + wordSize
	mark := load(at)
	return mark == ^at || mark == cacheMark && mark != 0
}

// fromOlderBlock passes over the chunk of a suspect, and so over the slack at its end too.
func (s *Search) fromOlderBlock(contents Span, abandoned *Abandoned) {
	if !s.Done() && s.find(contents.Start) < 0 && !abandoned.fills(contents) {
		s.takeAll(contents, anywhere)
		s.drain()
	}
}
