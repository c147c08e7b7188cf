package lifecycle

import (
	"fmt"
	"slices"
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
}

// A Frame is one call in a stack.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// shortFunction drops the import path.
func (f Frame) shortFunction() string {
	name, _, _ := strings.Cut(f.Function, "[")
	return f.Function[strings.LastIndexByte(name, '/')+1:]
}

// String returns the function and its place, on one line.
func (f Frame) String() string {
	if f.isLibrary() {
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
}

func (l Leak) lines() []string {
	kind, known := kinds[l.Kind]
	if !known {
		kind.noun, kind.state = string(l.Kind), "leaked"
	}
	head := units.Count(int64(l.Count), kind.noun) + " " + kind.state
	if weight := l.weight(); weight != (Usage{}) {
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
