package leakcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// maxNames is how many examples are kept for each site.
const maxNames = 5

// findings are the items of one look.
type findings struct {
	items     []item
	notes     []string
	unsettled bool  // says that an item is, though its kind may be ignored
	seen      []any // are the ids of all items, whether reported or ignored
}

// A site is a place that leaks. Items that would be printed alike share one.
type site struct {
	kind  Kind
	stack [shownFrames]origin.Frame
	class string // stands in for a stack that is not known
}

func siteOf(it item) site {
	key := site{kind: it.kind}
	if copy(key.stack[:], chooseFrames(it.stack)) == 0 {
		key.class = withoutDigits(it.class)
	}
	return key
}

// group sums the items of each site, and lists the sites in order of appearance.
func group(items []item) (groups map[site]*Leak, order []*Leak) {
	groups = map[site]*Leak{}
	var last *Leak
	for _, it := range items {
		leak := last // Neighbours often share one stack, whose site need not be worked out again.
		if leak == nil || leak.Kind != it.kind || !isSameSlice(leak.Stack, it.stack) {
			key := siteOf(it)
			leak = groups[key]
			if leak == nil {
				leak = &Leak{Kind: it.kind, Stack: it.stack}
				groups[key], order = leak, append(order, leak)
			}
		}
		leak.Count += it.count
		leak.Usage = leak.Usage.Plus(it.usage, 1)
		leak.Names = addExamples(leak.Names, it.name)
		leak.Holds = addExamples(leak.Holds, it.holds...)
		last = leak
	}
	return groups, order
}

func isSameSlice(a, b []origin.Frame) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

// fold moves each item that is a part of another into that one.
func fold(items []item) []item {
	wholes := map[any]*item{}
	for i := range items {
		for _, part := range items[i].parts {
			wholes[part] = &items[i]
		}
	}
	for i := range items {
		part := &items[i]
		whole := cmp.Or(wholes[part.id], wholes[part.inode])
		if whole == nil || whole == part || whole.kind == "" {
			continue
		}
		if part.inode != (sys.FileID{}) && whole == wholes[part.inode] {
			part.usage.Bytes, part.usage.FileBytes = 0, 0 // They are the same bytes.
		}
		whole.usage = whole.usage.Plus(part.usage, 1)
		whole.holds = addExamples(whole.holds, wordingOf(part.kind).noun+" "+part.name)
		if len(whole.stack) == 0 {
			whole.stack = part.stack
		}
		part.kind = ""
	}
	return slices.DeleteFunc(items, func(it item) bool { return it.kind == "" })
}

func addExamples(list []string, names ...string) []string {
	for _, name := range names {
		if name != "" && len(list) < maxNames && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func (f *findings) seenSet() map[any]bool {
	set := map[any]bool{}
	for _, id := range f.seen {
		set[id] = true
	}
	return set
}

// dropLatecomers drops what has no stack and was not in the first look. Such a thing has come since the
// test ended, or has been caught between its system call and the hook.
func (f *findings) dropLatecomers(first map[any]bool) {
	dropped := map[any]bool{}
	f.items = slices.DeleteFunc(f.items, func(it item) bool {
		dropped[it.id] = it.id != nil && len(it.stack) == 0 && !first[it.id]
		return dropped[it.id]
	})
	f.seen = slices.DeleteFunc(f.seen, func(id any) bool { return dropped[id] })
}

func (f *findings) note(text string) {
	if !slices.Contains(f.notes, text) {
		f.notes = append(f.notes, text)
	}
}

// withoutDigits makes "episode 17" and "episode 18" alike.
func withoutDigits(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, s)
}

// reportOf words the findings. Kinds that are only noted go among the notes.
func (c *Check) reportOf(f *findings) Report {
	var leaked, noted []item
	for _, it := range f.items {
		if c.config.severity(it.kind) == failing {
			leaked = append(leaked, it)
		} else {
			noted = append(noted, it)
		}
	}
	r := Report{Leaks: largestFirst(leaked)}
	r.Notes = slices.Concat(notesOf(largestFirst(noted)), c.notes, f.notes, missingLines(r.Leaks))
	if c.test == nil || len(r.Leaks) > 0 { // Every test that passes would log the same line.
		r.Notes = append(r.Notes, c.unchecked()...)
	}
	return r
}

// leaksOf has one for each site, in order of appearance.
func leaksOf(items []item) (leaks []Leak) {
	_, order := group(fold(items))
	for _, leak := range order {
		leaks = append(leaks, *leak)
	}
	return leaks
}

func largestFirst(items []item) []Leak {
	leaks := leaksOf(items)
	for i := range leaks {
		leaks[i].Stack = chook.NameStatics(leaks[i].Stack)
	}
	slices.SortStableFunc(leaks, func(a, b Leak) int {
		return cmp.Or(cmp.Compare(b.size(), a.size()), cmp.Compare(b.bytes(), a.bytes()))
	})
	return leaks
}

// missingLines says how to get the stacks that the leaks lack.
func missingLines(leaks []Leak) (notes []string) {
	var untraced, unexplained int64
	for _, leak := range leaks {
		switch {
		case len(leak.Stack) > 0:
		case leak.Kind == Scope || leak.Kind == Entry:
			untraced += int64(leak.Count)
		default:
			unexplained += int64(leak.Count)
		}
	}
	if untraced > 0 {
		notes = append(notes, fmt.Sprintf("tracing is off; set TENURE_TRACE=1 to see where the %s came from", units.Count(untraced, "leak")))
	}
	if unexplained > 0 {
		notes = append(notes, fmt.Sprintf("no line is known for %s; %s", units.Count(unexplained, "leak"), howToGetLines()))
	}
	return notes
}

func (l Leak) size() int    { return max(l.Count, l.Usage.Resources) }
func (l Leak) bytes() int64 { return units.Sum(l.Usage.Bytes, l.Usage.FileBytes) }
