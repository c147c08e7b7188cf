// Package chook is where a blank import of ctrace meets the leak checker, which
// so needs no cgo of its own.
package chook

import "github.com/tenure/tenure/internal/origin"

// A Frame is one call in a stack.
type Frame = origin.Frame

// A Mapping is one that C code has made.
type Mapping struct {
	Start, End uintptr
	Serial     uint64 // rises with each
	Private    bool   // and anonymous, so that /proc cannot tell it from its neighbours
	Stack      []Frame
}

// A HeapSite is the live blocks that one stack has allocated.
type HeapSite struct {
	Blocks, Bytes int64
	Stack         []Frame
}

// A Tracer records C stacks between Begin and End, which nest. With heap set it
// records heap blocks as well as descriptors and mappings.
type Tracer interface {
	Begin(heap bool) (serial uint64)
	End(heap bool)

	Descriptor(fd int) []Frame
	Mappings() []Mapping
	// Heap also counts the frees of blocks that it never saw allocated.
	Heap() (sites []HeapSite, olderFreed int64)
}

// These are set while ctrace initialises.
var (
	// Current does nothing unless ctrace is imported and works.
	Current Tracer = absent{}
	// Imported is set even if it does not work.
	Imported bool
	// Problem says what ctrace cannot do in this program, and why.
	Problem string
)

type absent struct{}

func (absent) Begin(bool) uint64         { return 0 }
func (absent) End(bool)                  {}
func (absent) Descriptor(int) []Frame    { return nil }
func (absent) Mappings() []Mapping       { return nil }
func (absent) Heap() ([]HeapSite, int64) { return nil, 0 }
