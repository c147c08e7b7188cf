package leakcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

const (
	maxNames  = 5 // is how many examples are kept for each site
	siteDepth = 6 // is how many frames tell one site from another, and a report prints
)

// findings groups the items of one look by the place that made them.
type findings struct {
	groups map[site]*Leak
	order  []*Leak
	notes  []string
	seen   []any // are the ids of all items, whether reported or ignored
}

type site struct {
	kind  Kind
	stack [siteDepth]origin.Frame
	class string // stands in for a stack that is not known
}

func (f *findings) add(it item) {
	key := site{kind: it.kind}
	if copy(key.stack[:], it.stack) == 0 {
		key.class = withoutDigits(it.class)
	}
	leak := f.groups[key]
	if leak == nil {
		if f.groups == nil {
			f.groups = map[site]*Leak{}
		}
		leak = &Leak{Kind: it.kind, Stack: it.stack}
		f.groups[key], f.order = leak, append(f.order, leak)
	}
	leak.Count += it.count
	leak.Usage = leak.Usage.Plus(it.usage, 1)
	leak.Names = addExamples(leak.Names, it.name)
	leak.Holds = addExamples(leak.Holds, it.holds...)
}

func addExamples(list []string, names ...string) []string {
	for _, name := range names {
		if name != "" && len(list) < maxNames && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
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

func (f *findings) report(notes []string) Report {
	r := Report{Notes: slices.Concat(notes, f.notes)}
	untraced := 0
	for _, leak := range f.order {
		r.Leaks = append(r.Leaks, *leak)
		if len(leak.Stack) == 0 && (leak.Kind == Scope || leak.Kind == Entry) {
			untraced += leak.Count
		}
	}
	slices.SortStableFunc(r.Leaks, func(a, b Leak) int {
		return cmp.Or(cmp.Compare(b.size(), a.size()), cmp.Compare(b.bytes(), a.bytes()))
	})
	if untraced > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("tracing is off; set TENURE_TRACE=1 to see where the %s came from",
			units.Count(int64(untraced), "leak")))
	}
	return r
}

func (l Leak) size() int    { return max(l.Count, l.Usage.Resources) }
func (l Leak) bytes() int64 { return units.Sum(l.Usage.Bytes, l.Usage.FileBytes) }
