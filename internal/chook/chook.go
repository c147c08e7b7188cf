// Package chook is where a blank import of ctrace meets the leak checker, which
// so needs no cgo of its own.
package chook

import "github.com/tenure/tenure/internal/origin"

// Import is the line that links ctrace, for advice.
var Import = `import _ "` + origin.Module + `lifecycle/ctrace"`

// A Stack leads from a hooked call out through C, and on into the Go code that called it.
type Stack = []origin.Frame

// A Serial orders all that the tracer records. It only rises.
type Serial uint64

// A Level says how much is recorded. Each includes those before it.
type Level int

// The levels of recording.
const (
	Objects    Level = iota // descriptors, mappings, files and threads
	Heap                    // blocks of the C heap
	OlderFrees              // the freeing of blocks that are older than the recording
)

// A Mapping is one that C code has made.
type Mapping struct {
	Start, End uintptr
	Serial     Serial
	Private    bool // and anonymous, so that /proc cannot tell it from its neighbours
	Stack      Stack
}

// A Thread is one that C code has started. It is running, or has ended and waits to be joined.
type Thread struct {
	Serial Serial
	TID    int // is zero until it has begun to run
	Ended  bool
	Stack  Stack
}

// A HeapSite counts blocks of one stack.
type HeapSite struct {
	Blocks, Bytes int64
	Stack         Stack
}

// A Group is one or more roots from one stack, with the blocks that hang from them.
type Group struct {
	HeapSite // counts the roots too
	Roots    int
	Serial   Serial    // is that of its oldest root
	Mentions []uintptr // are those of Search.Values that its blocks hold
}

// A Search asks for the blocks that no chain of pointers reaches.
type Search struct {
	Since   Serial
	Collect func()    // runs the collector and finalizers; it is called only if Go's memory has to be read
	Values  []uintptr // are descriptors and addresses to look for in what is lost
	Forget  bool      // makes later searches take what is lost for older memory
}

// A Tracer records what C code makes between Begin and End, which nest.
type Tracer interface {
	Begin(Level) Serial
	End(Level)

	Descriptor(fd int) Stack
	File(device, inode uint64) Stack
	Segment(id int) Stack
	// Launcher returns the stack from which C has started processes, if there is just one.
	Launcher(since Serial) Stack
	Mappings() []Mapping
	Threads(since Serial) []Thread

	// Heap returns the live blocks of each stack, and the older blocks that each
	// stack has freed. The second counts never fall, and their bytes include slack.
	Heap() (live, olderFreed []HeapSite)
	// LiveBytes returns the size of all blocks that are recorded.
	LiveBytes() int64
	// Lost returns what a search finds.
	Lost(Search) ([]Group, error)
	// Collected returns the blocks, made since then, that finalizers have freed.
	Collected(since Serial) []Group

	// NextHandle returns a number above that of every cgo.Handle so far.
	NextHandle() uintptr
	// HandleType returns the type of a handle's value, unless the handle has been deleted.
	HandleType(handle uintptr) (name string, live bool)
}

// These are set while ctrace initialises.
var (
	// Current does nothing unless ctrace is imported and works.
	Current Tracer = absent{}
	// Imported is set even if it does not work.
	Imported bool
	// SeesHeap says that Current can record the C heap.
	SeesHeap bool
	// Problem says what ctrace cannot do in this program, and why.
	Problem string
	// NameStatics returns a stack with names for the static C functions of a stripped program.
	// It may take a second, so it is only for a stack that is to be shown or matched.
	NameStatics = func(s Stack) Stack { return s }
)

type absent struct{}

func (absent) Begin(Level) Serial                { return 0 }
func (absent) End(Level)                         {}
func (absent) Descriptor(int) Stack              { return nil }
func (absent) File(uint64, uint64) Stack         { return nil }
func (absent) Segment(int) Stack                 { return nil }
func (absent) Launcher(Serial) Stack             { return nil }
func (absent) Mappings() []Mapping               { return nil }
func (absent) Threads(Serial) []Thread           { return nil }
func (absent) Heap() (_, _ []HeapSite)           { return nil, nil }
func (absent) LiveBytes() int64                  { return 0 }
func (absent) Lost(Search) ([]Group, error)      { return nil, nil }
func (absent) Collected(Serial) []Group          { return nil }
func (absent) NextHandle() uintptr               { return 0 }
func (absent) HandleType(uintptr) (string, bool) { return "", false }
