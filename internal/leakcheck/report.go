package leakcheck

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/units"
)

// Kind, Report and Leak are as package lifecycle documents them.
type (
	Kind string

	Report struct {
		Leaks []Leak   `json:"leaks,omitempty"`
		Notes []string `json:"notes,omitempty"`
	}

	Leak struct {
		Kind         Kind           `json:"kind"`
		Count        int            `json:"count"`
		Usage        units.Usage    `json:"usage"`
		Names        []string       `json:"names,omitempty"`
		Holds        []string       `json:"holds,omitempty"`
		Stack        []origin.Frame `json:"stack,omitempty"`
		PerStep      float64        `json:"per_step,omitempty"`
		BytesPerStep float64        `json:"bytes_per_step,omitempty"`
		Workers      []int          `json:"workers,omitempty"`

		PerSecond      float64 `json:"per_second,omitempty"`
		BytesPerSecond float64 `json:"bytes_per_second,omitempty"`
	}
)

// reportLines is how many lines of detail fit on a screen.
const reportLines = 40

// String returns the report as text. However much has leaked it fits on a
// screen: the smallest sites are only counted.
func (r Report) String() string {
	lines := []string{"no leaks"}
	if len(r.Leaks) > 0 {
		lines = r.leakLines()
	} else if len(r.Notes) > 0 {
		lines[0] += ", but " + units.Count(int64(len(r.Notes)), "note")
	}
	for _, note := range r.Notes {
		lines = append(lines, "note: "+note)
	}
	return strings.Join(lines, "\n")
}

func (r Report) leakLines() []string {
	lines := []string{"found " + countLeaks(r.Leaks)}
	var advised []Kind
	var above []origin.Frame
	for i, leak := range r.Leaks {
		detail := leak.lines(above)
		above = chooseFrames(leak.Stack)
		if !slices.Contains(advised, leak.Kind) {
			advised, detail = append(advised, leak.Kind), append(detail, "    fix: "+leak.advice())
		}
		if i > 0 && len(lines)+len(detail) > reportLines {
			return append(lines, "", "and "+countLeaks(r.Leaks[i:])+" besides; fix those above and run again")
		}
		lines = append(append(lines, ""), detail...)
	}
	return lines
}

// notesOf words what is worth knowing but is no failure. Each note names its line as a
// leak would.
func notesOf(leaks []Leak) (notes []string) {
	const most = 3
	for i, leak := range leaks {
		if i == most {
			return append(notes, "the like at "+units.Count(int64(len(leaks)-most), "more place")+"; pass their kind to Also to see them as leaks")
		}
		notes = append(notes, strings.Join(append(leak.lines(nil), "    this is no failure, but: "+wordingOf(leak.Kind).advice), "\n"))
	}
	return notes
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

// wordingOf also serves for a kind that a later version has stored.
func wordingOf(kind Kind) wording {
	for _, d := range detectors {
		if w, ok := d.kinds[kind]; ok {
			return w
		}
	}
	return wording{noun: string(kind), state: "leaked"}
}

// lines words a leak. above holds the frames of the one before it.
func (l Leak) lines(above []origin.Frame) []string {
	kind := wordingOf(l.Kind)
	head := units.Count(int64(l.Count), kind.noun) + " " + kind.state
	if l.isWatched() {
		head = l.rateInTime(kind.noun, kind.state)
	} else if l.isGrowth() {
		head = l.rate(kind.noun, kind.state)
	} else if weight := l.weight(); weight != (units.Usage{}) {
		head += ", holding " + weight.String()
	}
	if blocks := l.Usage.Resources; blocks > l.Count && (l.Kind == CHeap || l.Kind == Collected) {
		head += " with " + units.Count(int64(blocks-l.Count), "more block")
	}
	lines := []string{head + inWorkers(l.Workers)}
	for _, name := range l.Names {
		lines = append(lines, "    "+plain.Text(name))
	}
	if len(l.Names) == maxNames && l.Count > maxNames {
		lines = append(lines, "    ...")
	}
	if len(l.Holds) > 0 {
		lines = append(lines, "    with: "+plain.Text(strings.Join(l.Holds, ", ")))
	}
	frames, asAbove := withoutSharedCall(chooseFrames(l.Stack), above)
	for i, f := range frames {
		label := "             "
		if i == 0 && l.Kind == Goroutine && l.isWatched() {
			label = "    held at: "
		} else if i == 0 {
			label = "    made by: "
		}
		lines = append(lines, label+plain.Text(f.String()))
	}
	if asAbove {
		lines[len(lines)-1] += ", called from Go as above"
	}
	return lines
}

func inWorkers(workers []int) string {
	const most = 8
	switch list := strings.ReplaceAll(strings.Trim(fmt.Sprint(workers[:min(len(workers), most)]), "[]"), " ", ", "); {
	case len(workers) == 0:
		return ""
	case len(workers) == 1:
		return ", in worker " + list
	case len(workers) <= most:
		return ", in workers " + list
	default:
		return fmt.Sprintf(", in workers %s and %d more", list, len(workers)-most)
	}
}

// weight returns the part of the usage that the count does not already say.
func (l Leak) weight() units.Usage {
	u := l.Usage
	switch l.Kind {
	case Scope:
	case Entry, CHeap:
		u.Resources = 0
	case TempFile: // Its size is not that of a mapping.
		u = units.Usage{Bytes: l.bytes()}
	default:
		u = units.Usage{Bytes: u.Bytes, FileBytes: u.FileBytes}
	}
	return u
}

func (l Leak) isGrowth() bool { return l.PerStep > 0 || l.BytesPerStep > 0 || l.isWatched() }

func (l Leak) rate(noun, state string) string {
	bytes := units.Bytes(int64(math.Ceil(l.BytesPerStep)))
	if l.Kind == Doubling {
		return fmt.Sprintf("storage is %s: it has gained %s, or %s a step", state, units.Bytes(l.Usage.Bytes), bytes)
	}
	if l.PerStep == 0 {
		return fmt.Sprintf("each step adds %s to a %s", bytes, noun)
	}
	when, count := "each step", strconv.FormatFloat(math.Round(l.PerStep*100)/100, 'f', -1, 64)
	if l.PerStep < 0.5 {
		when, count = fmt.Sprintf("on average, one step in %.0f", 1/l.PerStep), "1"
		bytes = units.Bytes(int64(math.Round(l.BytesPerStep / l.PerStep)))
	}
	if count != "1" {
		noun = units.Plural(noun)
	}
	if l.BytesPerStep == 0 {
		return fmt.Sprintf("%s adds %s %s %s", when, count, noun, state)
	}
	return fmt.Sprintf("%s adds %s %s %s (%s)", when, count, noun, state, bytes)
}
