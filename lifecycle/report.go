package lifecycle

import (
	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// formatVersion is the version of the JSON of Report and Snapshot.
const formatVersion = 1

// A Report is the result of a leak check. It encodes to JSON and back with
// encoding/json, and its String method gives the text that a failed test shows.
type Report struct {
	Version int      `json:"version"`         // of the JSON format
	Leaks   []Leak   `json:"leaks,omitempty"` // one for each creation site, largest first
	Notes   []string `json:"notes,omitempty"` // what is no failure but worth knowing, and what the check could not cover
}

// LeakKind says what has leaked, and so which layer found it.
type LeakKind string

// The kinds of leak. Later versions may add more. macOS and Windows have scopes, entries,
// descriptors, goroutines, the Go heap and doubling; macOS has LeakProcess too. The rest need Linux.
const (
	LeakScope      LeakKind = "scope"        // a scope or arena left open
	LeakEntry      LeakKind = "entry"        // an entry left in an older scope
	LeakDescriptor LeakKind = "descriptor"   // a descriptor, or on Windows a handle, that no scope owns
	LeakMapping    LeakKind = "mapping"      // a mapping that no scope owns
	LeakProcess    LeakKind = "process"      // a child, running or a zombie, that no scope owns
	LeakDescendant LeakKind = "descendant"   // a process that has outlived the child that started it
	LeakSegment    LeakKind = "sysv-segment" // a System V segment that was never removed
	LeakSharedName LeakKind = "shared-name"  // a name of POSIX shared memory, or of a semaphore

	// These need package ctrace.
	LeakCHeap  LeakKind = "c-heap"     // blocks from the malloc family that nothing points to, or that pile up
	LeakHandle LeakKind = "cgo-handle" // a cgo.Handle that was never deleted
	LeakThread LeakKind = "thread"     // a C thread that has ended and was never joined

	// These are looked for by growth checks, and by others if given to [Also].
	LeakGoroutine LeakKind = "goroutine" // a goroutine that has not returned
	LeakTempFile  LeakKind = "temp-file" // a file or directory left in [os.TempDir]

	// These are notes, unless given to [Also].
	LeakCollected     LeakKind = "left-to-collector" // what only a finalizer or cleanup released
	LeakRunningThread LeakKind = "running-thread"    // a C thread still running; a growth check counts it as a leak
	LeakDoubling      LeakKind = "doubling"          // storage that is still doubling late in a growth check

	// Only growth checks find these.
	LeakGoHeap        LeakKind = "go-heap"        // live Go objects
	LeakProcessMemory LeakKind = "process-memory" // the private memory of an owned process; for Watch, of this one or any below it
)

// A Leak is all that one creation site has leaked. Where no stack is known,
// leaks are grouped by name, directory or type.
//
// Of C heap blocks, Count is the roots, and Usage includes what only they point to,
// with the number of blocks as its Resources.
type Leak struct {
	Kind  LeakKind `json:"kind"`
	Count int      `json:"count"`
	Usage Usage    `json:"usage"`           // of all of them together
	Names []string `json:"names,omitempty"` // the first few paths, files or command lines
	Holds []string `json:"holds,omitempty"` // the names of a few entries of a scope, or of other parts
	Stack []Frame  `json:"stack,omitempty"` // of creation, innermost first

	// Set by growth checks, for which Count and Usage.Bytes are the growth after
	// the warm-up.
	PerStep      float64 `json:"per_step,omitempty"`
	BytesPerStep float64 `json:"bytes_per_step,omitempty"`

	// Set by [Watch] in place of those. For the two heaps they are estimates.
	PerSecond      float64 `json:"per_second,omitempty"`
	BytesPerSecond float64 `json:"bytes_per_second,omitempty"`

	// Workers are the indices of the worker processes that it is in, if it is not
	// in this process.
	Workers []int `json:"workers,omitempty"`
}

// A Frame is one call in a stack.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`

	// For C code, the file that holds it, and the address to give addr2line.
	Library string `json:"library,omitempty"`
	Offset  uint64 `json:"offset,omitempty"`
}

// String returns the function and its place, on one line.
func (f Frame) String() string { return origin.Frame(f).String() }

// Clean reports whether the check found no leak.
func (r Report) Clean() bool { return len(r.Leaks) == 0 }

// String returns the report as text. However much has leaked it fits on a
// screen: the smallest sites are only counted.
func (r Report) String() string {
	return leakcheck.Report{Leaks: convert(r.Leaks, Leak.internal), Notes: r.Notes}.String()
}

func publicReport(r leakcheck.Report) Report {
	return Report{Version: formatVersion, Leaks: convert(r.Leaks, publicLeak), Notes: r.Notes}
}

func publicLeak(l leakcheck.Leak) Leak {
	return Leak{
		Kind: LeakKind(l.Kind), Count: l.Count, Usage: Usage(l.Usage), Names: l.Names, Holds: l.Holds, Stack: publicFrames(l.Stack),
		PerStep: l.PerStep, BytesPerStep: l.BytesPerStep, PerSecond: l.PerSecond, BytesPerSecond: l.BytesPerSecond, Workers: l.Workers,
	}
}

func publicFrames(stack []origin.Frame) []Frame {
	return convert(stack, func(f origin.Frame) Frame { return Frame(f) })
}

func (k LeakKind) internal() leakcheck.Kind { return leakcheck.Kind(k) }

func (l Leak) internal() leakcheck.Leak {
	return leakcheck.Leak{
		Kind: leakcheck.Kind(l.Kind), Count: l.Count, Usage: units.Usage(l.Usage), Names: l.Names, Holds: l.Holds,
		Stack: convert(l.Stack, func(f Frame) origin.Frame { return origin.Frame(f) }), PerStep: l.PerStep, BytesPerStep: l.BytesPerStep,
		PerSecond: l.PerSecond, BytesPerSecond: l.BytesPerSecond, Workers: l.Workers,
	}
}

func convert[A, B any](list []A, one func(A) B) (converted []B) {
	for _, a := range list {
		converted = append(converted, one(a))
	}
	return converted
}
