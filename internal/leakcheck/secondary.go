package leakcheck

import (
	"slices"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// withoutSecondary takes out secondary leaks, the memory that another leak takes with it, so
// that one cause is one entry. It also takes out the records of kinds that are turned off.
func withoutSecondary(config *Config, found []grown) (kept []grown) {
	for _, f := range found {
		isOff := f.series.kind == GoHeap && slices.ContainsFunc(config.Without, f.isRecordOf)
		if !isOff && !slices.ContainsFunc(found, f.isSecondaryTo) {
			kept = append(kept, f)
		}
	}
	return foldedByCall(kept)
}

// isSecondaryTo reports whether f is memory that comes with the leak of cause.
func (f grown) isSecondaryTo(cause grown) bool {
	switch {
	case !f.series.kind.isHeap() || cause.Kind == Doubling || cause.Kind == ProcessMemory:
		return false
	case f.Kind == Doubling && f.series.kind == cause.Kind:
		return sameFunction(f.Stack, cause.Stack) // It is the list of what leaks.
	case cause.Kind.isHeap():
		return false
	case f.series.kind == CHeap:
		return len(cause.Stack) > 0 && !cause.Stack[0].IsGo() && isInside(f.Stack, cause.Stack)
	}
	line, known := usersLine(cause.Stack)
	return known && slices.Contains(f.Stack, line) || f.isRecordOf(cause.Kind)
}

// isRecordOf reports whether f, in the Go heap, is what Tenure or Go keeps for each thing
// of a kind. That tells a secondary leak even where its cause has no stack.
func (f grown) isRecordOf(kind Kind) bool {
	inner := f.Stack
	if i := slices.IndexFunc(inner, isUsers); i >= 0 {
		inner = inner[:i]
	}
	under := func(prefixes ...string) bool {
		return slices.ContainsFunc(inner, func(frame origin.Frame) bool { return hasAnyPrefix(frame.Function, prefixes...) })
	}
	switch kind {
	case Entry, Scope:
		return under(origin.Module)
	case Handle:
		return under("runtime/cgo.NewHandle")
	case Descriptor:
		return under("os.newFile", "net.newFD")
	case Mapping:
		return under("syscall.(*mmapper)", "golang.org/x/sys/unix.(*mmapper)")
	case Process:
		return under("os.StartProcess", "os/exec.")
	default:
		return false
	}
}

// usersLine returns the innermost frame of the user's Go code.
func usersLine(stack []origin.Frame) (line origin.Frame, known bool) {
	line = Leak{Stack: stack}.Culprit()
	return line, isUsers(line)
}

// sameFunction reports whether the user's code made two things in one Go function, and if
// in C, through one call.
func sameFunction(a, b []origin.Frame) bool {
	x, known := usersLine(a)
	y, _ := usersLine(b)
	return known && x.Function == y.Function && (a[0].IsGo() || sameGoCall(a, b))
}

// foldedByCall sums the C sites of one call from Go under the largest, if they are many and
// still reachable. They are then most likely the parts of an object that a list keeps.
func foldedByCall(found []grown) (kept []grown) {
	const many = 4
	isPart := func(f grown) bool { return f.Kind == CHeap && !f.lost }
	folded := make([]bool, len(found))
	for i, f := range found {
		if folded[i] {
			continue
		}
		var parts []int
		for j := i; j < len(found) && isPart(f); j++ {
			if isPart(found[j]) && sameGoCall(f.Stack, found[j].Stack) {
				parts = append(parts, j)
			}
		}
		if len(parts) >= many {
			var sum Leak
			for _, j := range parts {
				folded[j] = true
				sum.add(found[j].Leak)
				if found[j].Usage.Bytes > f.Usage.Bytes {
					f = found[j]
				}
			}
			f.Usage.Bytes, f.BytesPerStep, f.BytesPerSecond = sum.Usage.Bytes, sum.BytesPerStep, sum.BytesPerSecond
			f.Holds = []string{"blocks from " + units.Count(int64(len(parts)-1), "more place") + " under the same call"}
		}
		kept = append(kept, f)
	}
	return kept
}
