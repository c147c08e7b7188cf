package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/kernel"
	"github.com/tenure/tenure/internal/units"
)

const (
	maxNames  = 5 // examples kept for each site
	siteDepth = 6 // frames that tell one site from another, and that a report prints
)

// findings groups leaks by the place that made them.
type findings struct {
	groups map[site]*Leak
	order  []*Leak
	notes  []string
	tally  tally

	// All that was seen, whether reported or ignored.
	origins []*origin
	objects []string
}

type site struct {
	kind  LeakKind
	stack [siteDepth]Frame
	class string // stands in for a stack that is not known
}

func (f *findings) add(kind LeakKind, name, class string, u Usage, stack []Frame) *Leak {
	key := site{kind: kind}
	if copy(key.stack[:], stack) == 0 {
		key.class = withoutDigits(class)
	}
	leak := f.groups[key]
	if leak == nil {
		if f.groups == nil {
			f.groups = map[site]*Leak{}
		}
		leak = &Leak{Kind: kind, Stack: stack}
		f.groups[key], f.order = leak, append(f.order, leak)
	}
	leak.Count++
	leak.Usage.add(u, 1)
	if name != "" && len(leak.Names) < maxNames && !slices.Contains(leak.Names, name) {
		leak.Names = append(leak.Names, name)
	}
	return leak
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

func (f *findings) addScope(s *Scope, path string, stack []Frame) {
	leak := f.add(LeakScope, path, path, Usage{}, stack)
	for e := range s.resources {
		leak.Usage.add(f.tally.count(e.weight()), 1)
		if len(leak.Holds) < maxNames && !slices.Contains(leak.Holds, e.name) {
			leak.Holds = append(leak.Holds, e.name)
		}
	}
}

func (f *findings) addObject(o kernel.Object, stack []Frame) {
	switch size := int64(o.Range.End - o.Range.Start); {
	case o.Kind == kernel.Descriptor:
		f.add(LeakDescriptor, o.Text, o.Class, Usage{FDs: 1}, stack)
	case o.Kind == kernel.Child:
		f.add(LeakProcess, o.Text, o.Class, Usage{Processes: 1}, stack)
	case o.Memory:
		f.add(LeakMapping, o.Text, o.Class, Usage{Mappings: 1, Bytes: size}, stack)
	default:
		f.add(LeakMapping, o.Text, o.Class, Usage{Mappings: 1, FileBytes: size}, stack)
	}
}

func (f *findings) addBlocks(kind LeakKind, blocks, bytes int64, stack []Frame) {
	f.add(kind, "", "", Usage{Bytes: bytes}, stack).Count += int(blocks) - 1
}

func (f *findings) report(notes []string) Report {
	r := Report{Version: formatVersion, Notes: slices.Concat(notes, f.notes)}
	untraced := 0
	for _, leak := range f.order {
		r.Leaks = append(r.Leaks, *leak)
		if len(leak.Stack) == 0 && (leak.Kind == LeakScope || leak.Kind == LeakEntry) {
			untraced += leak.Count
		}
	}
	slices.SortStableFunc(r.Leaks, func(a, b Leak) int {
		return cmp.Or(cmp.Compare(b.size(), a.size()), cmp.Compare(b.Usage.Bytes+b.Usage.FileBytes, a.Usage.Bytes+a.Usage.FileBytes))
	})
	if untraced > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("tracing is off; set TENURE_TRACE=1 to see where the %s came from",
			units.Count(int64(untraced), "leak")))
	}
	return r
}

func (l Leak) size() int { return max(l.Count, l.Usage.Resources) }
