//go:build linux

// Package reach finds the blocks of the C heap that no chain of pointers leads to.
//
// The search is conservative: any aligned word that holds an address within a block
// counts as a pointer. So its whole art is to keep out of memory where dead pointers lie:
// Go's garbage, dead frames, idle stacks, freed chunks, and its own tables.
//
// The loops that see every word are exempt from the race detector, which would slow them tenfold.
package reach

import (
	"cmp"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Block has the layout of the tracer's ct_block.
type Block struct {
	Start, Size uintptr
	Serial      uint64
	Site        unsafe.Pointer // is in C's memory
}

// A Span is the addresses from Start up to End.
type Span struct{ Start, End uintptr }

const wordSize = unsafe.Sizeof(uintptr(0))

// addressBits is how many bits the addresses of a process take.
var addressBits = func() int {
	if runtime.GOARCH == "amd64" {
		return 47
	}
	return 48
}()

// A Search holds the suspects. Its tables are off the Go heap, which it has to read.
type Search struct {
	memory  []byte
	blocks  []Block // are in order of address
	owners  []int32 // are zero for a block that has not been reached
	pending []int32 // are the blocks that have been reached but not read
	left    int

	pages pageMap
}

// reached is the owner of every block that is no leak.
const reached = -1

// New returns a search for the blocks that list writes, which returns how many there are
// even if they do not fit. The caller must close it.
func New(list func(to []Block) int) (*Search, error) {
	s := new(Search)
	n := list(nil)
	for room := 0; n > room; n = list(s.blocks) {
		s.Close()
		room = n + n/8 + 64
		const blockSize, indexSize = int(unsafe.Sizeof(Block{})), 4
		memory, err := unix.Mmap(-1, 0, room*(blockSize+2*indexSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return nil, errors.Join(errors.New("no memory for the search"), err)
		}
		indices := unsafe.Slice((*int32)(unsafe.Pointer(&memory[room*blockSize])), 2*room)
		s.memory, s.blocks = memory, unsafe.Slice((*Block)(unsafe.Pointer(&memory[0])), room)
		s.owners, s.pending = indices[:room], indices[room:room]
	}
	s.blocks, s.left = s.blocks[:n], n
	slices.SortFunc(s.blocks, func(a, b Block) int { return cmp.Compare(a.Start, b.Start) })
	return s, nil
}

// Close frees the tables.
func (s *Search) Close() {
	if s.memory != nil {
		_ = unix.Munmap(s.memory) // It is a whole mapping.
	}
	s.pages.close()
	*s = Search{}
}

// Done reports whether every suspect has been reached.
func (s *Search) Done() bool { return s.left == 0 }

// Excuse takes the blocks that pass a test for reachable, with all that they point to.
func (s *Search) Excuse(keep func(*Block) bool) {
	for i := range s.blocks {
		if keep(&s.blocks[i]) {
			s.reach(i)
		}
	}
	s.drain()
}

// after returns the index of the first block that begins above an address.
//
//go:norace
func (s *Search) after(address uintptr) int {
	low, high := 0, len(s.blocks)
	for low < high {
		if middle := int(uint(low+high) >> 1); s.blocks[middle].Start <= address {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// find returns the index of the block that word points into, or -1.
//
//go:norace
func (s *Search) find(word uintptr) int {
	if len(s.blocks) == 0 || word < s.blocks[0].Start {
		return -1
	}
	i := len(s.blocks) - 1
	if word < s.blocks[i].Start {
		i = s.after(word) - 1
	}
	if b := &s.blocks[i]; word-b.Start >= max(b.Size, 1) {
		return -1
	}
	return i
}

// take counts word as a pointer, if it leads less than within bytes into a block.
//
//go:norace
func (s *Search) take(word, within uintptr) {
	// Interpreters and lock-free lists keep a tag in the bits above an address.
	if address := uintptr(uint64(word) & (1<<addressBits - 1)); address != word {
		word, within = address, min(within, nearStart)
	}
	i := s.find(word)
	if i < 0 {
		return
	}
	if offset := word - s.blocks[i].Start; within == anywhere || offset < within && isLikelyField(word, offset) {
		s.reach(i)
	}
}

// isLikelyField reports whether a number that falls in a block is meant to. Text can spell a
// low address, but seldom an aligned one. And the start of a page is more often where some
// mapping once began or ended, as in this package's own garbage.
func isLikelyField(word, offset uintptr) bool {
	const smallestPage = 4 << 10
	return offset < wordSize || offset%wordSize == 0 && word%smallestPage != 0
}

// These are for take. A word that is probably a number, such as a count of bytes or the stale
// address of a mapping, can fall inside a large block by chance, but hardly near its start.
const (
	anywhere  = ^uintptr(0)
	nearStart = 1 << 10
)

func (s *Search) reach(i int) {
	if s.owners[i] == 0 {
		s.owners[i], s.pending = reached, append(s.pending, int32(i))
		s.left--
	}
}

// drain follows the pointers of the blocks that have been reached.
func (s *Search) drain() {
	for len(s.pending) > 0 && !s.Done() {
		s.takeAll(s.blocks[s.pop()].span(), anywhere)
	}
	s.pending = s.pending[:0]
}

func (s *Search) pop() int32 {
	i := s.pending[len(s.pending)-1]
	s.pending = s.pending[:len(s.pending)-1]
	return i
}

func (b *Block) span() Span { return Span{b.Start, b.Start + b.Size} }

// takeAll calls take with each word in a span.
func (s *Search) takeAll(in Span, within uintptr) { s.read(in, within, nil) }

// eachWord calls fn with the aligned words in a span, apart from zeros.
func (s *Search) eachWord(in Span, fn func(uintptr)) { s.read(in, 0, fn) }

// read keeps to the pages of a large span that have been touched, since reading the others would fill them.
func (s *Search) read(in Span, within uintptr, fn func(uintptr)) {
	const large = 256 << 10
	if in.End-in.Start < large {
		s.readWords(in, within, fn)
	} else {
		s.pages.eachTouched(in, func(part Span) { s.readWords(part, within, fn) })
	}
}

// readWords stops where the memory ends, as it may if another thread frees it meanwhile. With no fn
// it calls take itself, because a closure cannot be exempted from the race detector.
//
//go:norace
func (s *Search) readWords(in Span, within uintptr, fn func(uintptr)) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer endAtFault()
	for at := (in.Start + wordSize - 1) &^ (wordSize - 1); at+wordSize <= in.End; at += wordSize {
		switch word := load(at); {
		case word == 0:
		case fn == nil:
			s.take(word, within)
		default:
			fn(word)
		}
	}
}

// endAtFault, deferred, recovers from a bad address and from nothing else.
func endAtFault() {
	if p := recover(); p != nil {
		if _, isFault := p.(interface{ Addr() uintptr }); !isFault {
			panic(p)
		}
	}
}

// load reads memory that other threads may be writing, Go's own globals among it.
//
//go:norace
//go:nocheckptr
func load(address uintptr) uintptr { return **(**uintptr)(unsafe.Pointer(&address)) }
