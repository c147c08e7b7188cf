package origin

import (
	"strconv"
	"strings"

	"github.com/tenure/tenure/internal/goroutine"
)

// A Goroutine is one as a traceback shows it.
type Goroutine struct {
	ID, Creator uint64 // Creator is zero if no goroutine started it.
	State       string // is such as "runnable" or "chan receive"
	Stack       []Frame
	Go          Frame // is the statement that started it, if there was one
}

// Goroutines lists them all, the caller first. It stops the world.
func Goroutines() (list []*Goroutine) {
	for text := range strings.SplitSeq(string(goroutine.Traceback(true)), "\n\n") {
		if strings.HasPrefix(text, "goroutine ") {
			list = append(list, parseGoroutine(text))
		}
	}
	return list
}

// parseGoroutine copies what a report may keep, so that the whole traceback is not kept with it.
func parseGoroutine(text string) *Goroutine {
	head, text, _ := strings.Cut(text, "\n")
	g := &Goroutine{ID: leadingNumber(strings.TrimPrefix(head, "goroutine "))}
	_, g.State, _ = strings.Cut(head, "[")
	for _, end := range []string{",", "]", " labels:"} {
		g.State, _, _ = strings.Cut(g.State, end)
	}
	var call string
	for line := range strings.SplitSeq(text, "\n") {
		place, isPlace := strings.CutPrefix(line, "\t")
		if !isPlace {
			call = line
			continue
		}
		colon := strings.LastIndexByte(place, ':')
		if colon < 0 {
			continue
		}
		f := Frame{File: relocated(place[:colon]), Line: int(leadingNumber(place[colon+1:]))}
		starter, isStart := strings.CutPrefix(call, "created by ")
		if isStart { // What follows is about its ancestors, under GODEBUG=tracebackancestors.
			name, creator, _ := strings.Cut(starter, " in goroutine ")
			g.Go, g.Creator = Frame{Function: strings.Clone(name), File: strings.Clone(f.File), Line: f.Line}, leadingNumber(creator)
			break
		}
		f.Function = call[:max(strings.LastIndexByte(call, '('), 0)]
		g.Stack = append(g.Stack, f)
	}
	return g
}

func leadingNumber(text string) uint64 {
	digits, _, _ := strings.Cut(text, " ")
	n, _ := strconv.ParseUint(digits, 10, 64) // The runtime wrote it.
	return n
}
