package lifecycle

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/units"
)

// formatVersion is the version of the JSON of Report and Snapshot.
const formatVersion = 1

// A Report is the result of a leak check. It encodes to JSON and back with
// encoding/json, and its String method gives the text that a failed test shows.
type Report struct {
	Version int      `json:"version"`         // of the JSON format
	Leaks   []Leak   `json:"leaks,omitempty"` // one for each creation site, largest first
	Notes   []string `json:"notes,omitempty"` // what the check could not cover, and why
}

// LeakKind says what has leaked, and so which layer found it.
type LeakKind string

// The kinds of leak. Later versions may add more.
const (
	LeakScope      LeakKind = "scope"      // a scope or arena left open
	LeakEntry      LeakKind = "entry"      // an entry left in an older scope
	LeakDescriptor LeakKind = "descriptor" // a descriptor that no scope owns
	LeakMapping    LeakKind = "mapping"    // a mapping that no scope owns
	LeakProcess    LeakKind = "process"    // a child, running or a zombie, that no scope owns

	// Only growth checks find these.
	LeakGoHeap        LeakKind = "go-heap"        // live Go objects
	LeakCHeap         LeakKind = "c-heap"         // blocks from the malloc family
	LeakProcessMemory LeakKind = "process-memory" // the private memory of an owned process
)

// A Leak is all that one creation site has leaked. Where no stack is known,
// leaks are grouped by name, directory or type.
type Leak struct {
	Kind  LeakKind `json:"kind"`
	Count int      `json:"count"`
	Usage Usage    `json:"usage"`           // of all of them together
	Names []string `json:"names,omitempty"` // the first few paths, files or command lines
	Holds []string `json:"holds,omitempty"` // for scopes, the names of a few entries
	Stack []Frame  `json:"stack,omitempty"` // of creation, innermost first

	// Set by growth checks, for which Count and Usage.Bytes are the growth after
	// the warm-up.
	PerStep      float64 `json:"per_step,omitempty"`
	BytesPerStep float64 `json:"bytes_per_step,omitempty"`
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

// shortFunction drops the import path.
func (f Frame) shortFunction() string {
	if f.File == "" { // C
		return f.Function
	}
	name, _, _ := strings.Cut(f.Function, "[")
	return f.Function[strings.LastIndexByte(name, '/')+1:]
}

// String returns the function and its place, on one line.
func (f Frame) String() string {
	switch {
	case f.Library != "" && f.Function == "":
		return fmt.Sprintf("%s+%#x", f.Library, f.Offset)
	case f.Library != "":
		return fmt.Sprintf("%s (%s+%#x)", f.Function, path.Base(f.Library), f.Offset)
	case f.File == "" || f.isLibrary():
		return f.shortFunction()
	}
	return fmt.Sprintf("%s (%s:%d)", f.shortFunction(), f.File, f.Line)
}

// Clean reports whether the check found no leak.
func (r Report) Clean() bool { return len(r.Leaks) == 0 }

// reportLines is how many lines of detail fit on a screen.
const reportLines = 40

// String returns the report as text. However much has leaked it fits on a
// screen: the smallest sites are only counted.
func (r Report) String() string {
	lines := []string{"no leaks"}
	if !r.Clean() {
		lines = r.leakLines()
	}
	for _, note := range r.Notes {
		lines = append(lines, "note: "+note)
	}
	return strings.Join(lines, "\n")
}

func (r Report) leakLines() []string {
	lines := []string{"found " + countLeaks(r.Leaks)}
	var advised []LeakKind
	for i, leak := range r.Leaks {
		detail := leak.lines()
		if !slices.Contains(advised, leak.Kind) {
			advised, detail = append(advised, leak.Kind), append(detail, "    fix: "+kinds[leak.Kind].advice)
		}
		if i > 0 && len(lines)+len(detail) > reportLines {
			return append(lines, "", "and "+countLeaks(r.Leaks[i:])+" besides; fix those above and run again")
		}
		lines = append(append(lines, ""), detail...)
	}
	return lines
}

func countLeaks(leaks []Leak) string {
	total := 0
	for _, leak := range leaks {
		total += leak.Count
	}
	if leaks[0].isGrowth() {
		return "steady growth at " + units.Count(int64(len(leaks)), "place")
	}
	return units.Count(int64(total), "leak") + " from " + units.Count(int64(len(leaks)), "place")
}

var kinds = map[LeakKind]struct{ noun, state, advice string }{
	LeakScope: {"scope", "left open",
		"defer its Close where it is made, or let Scope.Run or NewTestScope close it"},
	LeakEntry: {"entry", "left in an older scope",
		"close it when done, or give it to a shorter scope; if it is kept on purpose, pass IgnoreScope"},
	LeakDescriptor: {"descriptor", "that no scope owns",
		"close it, or hand it to a scope with Add or OwnFD; if a library keeps it for life, pass IgnoreFile"},
	LeakMapping: {"mapping", "that no scope owns",
		"unmap it, or make it with package mmap; if a library keeps it for life, pass IgnoreFile"},
	LeakProcess: {"child process", "that no scope owns",
		"end it and call Wait, or start it with proc.Start"},
	LeakGoHeap: {"Go object", "kept",
		"stop referring to it; if it is a cache that fills later, raise Steps or pass IgnoreFunction"},
	LeakCHeap: {"C heap block", "not freed",
		"free it, or report it to the library's authors; if it is a cache that fills later, raise Steps or pass IgnoreFunction"},
	LeakProcessMemory: {"process", "growing",
		"find the leak in that program, or replace it now and then with a pool's MaxUses or sim.RestartAbove"},
}

func (l Leak) lines() []string {
	kind, known := kinds[l.Kind]
	if !known {
		kind.noun, kind.state = string(l.Kind), "leaked"
	}
	head := units.Count(int64(l.Count), kind.noun) + " " + kind.state
	if l.isGrowth() {
		head = l.rate(kind.noun, kind.state)
	} else if weight := l.weight(); weight != (Usage{}) {
		head += ", holding " + weight.String()
	}
	lines := []string{head}
	for _, name := range l.Names {
		lines = append(lines, "    "+name)
	}
	if len(l.Names) == maxNames && l.Count > maxNames {
		lines = append(lines, "    ...")
	}
	if len(l.Holds) > 0 {
		lines = append(lines, "    with: "+strings.Join(l.Holds, ", "))
	}
	for i, f := range l.Stack[:min(len(l.Stack), siteDepth)] {
		label := "             "
		if i == 0 {
			label = "    made by: "
		}
		lines = append(lines, label+f.String())
	}
	return lines
}

// weight returns the part of the usage that the count does not already say.
func (l Leak) weight() Usage {
	u := l.Usage
	switch l.Kind {
	case LeakScope:
	case LeakEntry:
		u.Resources = 0
	default:
		u = Usage{Bytes: u.Bytes, FileBytes: u.FileBytes}
	}
	return u
}

func (l Leak) isGrowth() bool { return l.PerStep > 0 || l.BytesPerStep > 0 }

func (l Leak) rate(noun, state string) string {
	bytes := units.Bytes(int64(math.Ceil(l.BytesPerStep)))
	if l.PerStep == 0 {
		return fmt.Sprintf("each step adds %s to a %s", bytes, noun)
	}
	count := strconv.FormatFloat(math.Round(l.PerStep*100)/100, 'f', -1, 64)
	if count != "1" {
		noun = units.Plural(noun)
	}
	if l.BytesPerStep == 0 {
		return fmt.Sprintf("each step adds %s %s %s", count, noun, state)
	}
	return fmt.Sprintf("each step adds %s %s %s (%s)", count, noun, state, bytes)
}
