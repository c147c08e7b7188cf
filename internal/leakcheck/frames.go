package leakcheck

import (
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/origin"
)

// These say how much of a stack a report prints.
const (
	innerCFrames = 5 // begin with the allocator
	outerCFrames = 2 // end with the entry point, and cgo's name for it
	usersShown   = 4
	shownFrames  = innerCFrames + 1 + outerCFrames + 1 + usersShown + 1
)

// chooseFrames returns the frames that help: both ends of the C part, the call into the
// standard library or Tenure, the first of the user's own, and the line of the test.
func chooseFrames(stack []origin.Frame) (shown []origin.Frame) {
	firstGo := slices.IndexFunc(stack, origin.Frame.IsGo)
	if firstGo < 0 {
		firstGo = len(stack)
	}
	inC, inGo := stack[:firstGo], stack[firstGo:]
	shown = slices.Clip(inC)
	if len(inC) > innerCFrames+1+outerCFrames {
		shown = slices.Concat(inC[:innerCFrames], []origin.Frame{{Function: "..."}}, inC[len(inC)-outerCFrames:])
	}
	first := slices.IndexFunc(inGo, isUsers)
	if first < 0 {
		return append(shown, inGo[:min(len(inGo), 1+usersShown)]...)
	}
	if first > 0 {
		shown = append(shown, inGo[first-1])
	}
	room := len(shown) + usersShown
	var inTest []origin.Frame
	for _, f := range inGo[first:] {
		switch {
		case !isUsers(f):
		case len(shown) < room:
			shown = append(shown, f)
		case f.InTestFile():
			inTest = append(inTest[:0], f)
		}
	}
	return append(shown, inTest...)
}

// withoutSharedCall cuts off the call from Go into C, if the stack above it in a report has
// the same. One call that leaks several things then leaves room for them all.
func withoutSharedCall(stack, above []origin.Frame) (_ []origin.Frame, cut bool) {
	stub := slices.IndexFunc(stack, origin.Frame.IsGo) - 1
	if stub < 1 || len(above) <= len(stack)-stub || !slices.Equal(stack[stub:], above[len(above)-len(stack)+stub:]) {
		return stack, false
	}
	return stack[:stub], true
}

// Culprit returns the innermost of the user's frames, or else the innermost of all, if there is one.
func (l Leak) Culprit() origin.Frame {
	if len(l.Stack) == 0 {
		return origin.Frame{}
	}
	return l.Stack[max(slices.IndexFunc(l.Stack, isUsers), 0)]
}

// TestFunction returns the outermost test, benchmark, fuzz target or example on the stack, or "".
func (l Leak) TestFunction() string {
	for _, f := range slices.Backward(l.Stack) {
		name := f.TopFunction()
		if hasAnyPrefix(name, "Test", "Benchmark", "Fuzz", "Example") && f.InTestFile() && name != "TestMain" {
			return name
		}
	}
	return ""
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// isUsers takes package unix for a part of the standard library, as its users do.
func isUsers(f origin.Frame) bool {
	return f.IsGo() && !f.IsStandard() && !f.IsLibrary() && !strings.HasPrefix(f.Function, "golang.org/x/sys/")
}
