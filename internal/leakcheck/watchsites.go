package leakcheck

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/origin"
)

// A watchedSite is what one site holds at each look. These counts are exact.
type watchedSite struct {
	latest       Leak   // is the latest sighting
	class        string // is that of one of its items
	count, bytes levels
}

// beginProbes gives the detectors that are cheap an empty baseline.
func (w *watch) beginProbes() {
	for _, p := range []struct {
		detector *detector
		all      func(*look) ([]item, error)
	}{
		{&scopes, allEntries},
		{&descriptors, new(openDescriptors).all},
		{&mappings, func(l *look) ([]item, error) { return gainedMappings(l, nil) }},
		{&children, gainedChildren},
		{&segments, func(l *look) ([]item, error) { return gainedSegments(l, nil) }},
		{&goroutines, allGoroutines},
		{&threads, gainedThreads},
	} {
		all := func(l *look) ([]item, error) {
			if !w.traced { // Another check may be recording the newer owners, but they are not counted.
				l.owned = func() *ownership { return nothingOwned }
			}
			return p.all(l)
		}
		// With tracing off the older entries are unknown, so a turnover would look like growth.
		if w.wants(p.detector) && (w.traced || p.detector != &scopes) {
			w.probes = append(w.probes, activeProbe{detector: p.detector, probe: probe{gained: all}})
		}
	}
}

var nothingOwned = ownedBy(nil)

// allEntries counts each scope and entry by itself.
func allEntries(l *look) (items []item, _ error) {
	counted := map[any]bool{}
	for _, r := range l.live {
		switch d, live := r.Entry.Describe(r); {
		case !live || d.Permanent:
		case d.Scope:
			path := r.Entry.Path(r)
			items = append(items, item{kind: Scope, count: 1, name: path, class: path, scope: path, stack: r.Stack.Frames()})
		default:
			items = append(items, describeEntry(r, false, counted))
		}
	}
	return items, nil
}

// allGoroutines counts them by where they are. A traceback would say what started each, but
// it stops the world for as long as it takes, and the profile does not.
func allGoroutines(*look) (items []item, _ error) {
	var records []runtime.StackRecord
	n, complete := runtime.NumGoroutine(), false
	for !complete {
		records = make([]runtime.StackRecord, n+n/8+16)
		n, complete = runtime.GoroutineProfile(records)
	}
	counts := map[runtime.StackRecord]int{}
	for _, r := range records[:n] {
		counts[r]++
	}
	for r, count := range counts {
		stack := slices.DeleteFunc(origin.Expand(r.Stack()), origin.Frame.IsRuntime)
		// Tenure's own serve an entry, which is reported in their place.
		if slices.ContainsFunc(stack, isUsers) || len(stack) > 0 && !slices.ContainsFunc(stack, origin.Frame.IsLibrary) {
			items = append(items, item{kind: Goroutine, count: count, stack: stack})
		}
	}
	return items, nil
}

func classKey(kind Kind, class string) site { return site{kind: kind, class: withoutDigits(class)} }

func (w *watch) sampleSites(n int) {
	f := w.look(func(*detector) bool { return true }, nil)
	items := fold(withoutBorrowed(f.items, w.borrowed))
	w.latestNotes = append(w.latestNotes, f.notes...)
	groups, _ := group(items)
	for key, leak := range groups {
		s := w.sites[key]
		if s == nil {
			// One that is first seen after these windows cannot grow throughout.
			if w.taken[n].window > 3 {
				continue
			}
			s = new(watchedSite)
			w.sites[key] = s
		}
		s.latest, s.count[n], s.bytes[n] = *leak, int64(leak.Count), leak.bytes()
	}
	for _, it := range items {
		if !isNamedByCtrace(it.kind) {
			continue
		}
		key := classKey(it.kind, it.class)
		if w.classes[key] == nil {
			w.classes[key] = new(levels)
		}
		w.classes[key][n] += int64(it.count)
		if len(it.stack) > 0 && w.sites[siteOf(it)] != nil {
			w.sites[siteOf(it)].class = it.class
		}
	}
}

// isNamedByCtrace reports whether only the things of a kind that are newer than the watch
// have a stack.
func isNamedByCtrace(kind Kind) bool {
	return kind == Descriptor || kind == Mapping || kind == Segment || kind == Thread || kind == RunningThread
}

// replacesOlder reports whether what a site has gained has only taken the place of things
// that are older than the watch, and so have no stack.
func (w *watch) replacesOlder(t timeline, s *watchedSite) bool {
	switch kind := s.latest.Kind; {
	case !isNamedByCtrace(kind) || len(s.latest.Stack) == 0:
		return false
	case kind == Mapping && s.class == "": // The older private anonymous ones cannot even be counted.
		return 2*t.gained(&w.memory.addressSpace) < t.gained(&s.bytes)
	}
	return 2*t.gained(w.classes[classKey(s.latest.Kind, s.class)]) < t.gained(&s.count)
}

// grownSites returns what has grown among the things that are counted.
func (w *watch) grownSites(t timeline) (found []grown) {
	for key, s := range w.sites {
		if t.grows(&s.count, 1) && !w.replacesOlder(t, s) {
			found = append(found, t.grownBy(s.latest, key.class, t.gained(&s.count), t.gained(&s.bytes)))
		}
	}
	slices.SortFunc(found, func(a, b grown) int { // Ties are then always broken alike.
		return cmp.Compare(fmt.Sprint(a.Kind, a.Class, a.Stack), fmt.Sprint(b.Kind, b.Class, b.Stack))
	})
	return withScopesWhole(found)
}

// withScopesWhole moves what grows inside scopes that themselves pile up into those.
func withScopesWhole(found []grown) (kept []grown) {
	pathOf := func(f grown) string {
		if len(f.Names) == 0 || f.Kind != Scope && f.Kind != Entry {
			return ""
		}
		return withoutDigits(f.Names[0])
	}
	isInside := func(f, scope grown) bool {
		return scope.Kind == Scope && strings.HasPrefix(pathOf(f), pathOf(scope)+"/")
	}
	for _, f := range found {
		if slices.ContainsFunc(found, func(scope grown) bool { return isInside(f, scope) }) {
			continue
		}
		for _, part := range found {
			if isInside(part, f) {
				f.Holds = addExamples(f.Holds, part.Names[0][strings.LastIndexByte(part.Names[0], '/')+1:])
				f.Usage.Bytes, f.BytesPerSecond = f.Usage.Bytes+part.Usage.Bytes, f.BytesPerSecond+part.BytesPerSecond
			}
		}
		kept = append(kept, f)
	}
	return kept
}

// unwatched says what a watch cannot see.
func (w *watch) unwatched() (notes []string) {
	if !w.traced && w.wants(&scopes) {
		notes = append(notes, "tracing is off, so entries were not counted, and what they own counts as unowned; set TENURE_TRACE=1")
	}
	var names []string
	for _, d := range []*detector{&handles, &descendants, &tempFiles, &sharedNames} {
		if w.wants(d) {
			names = append(names, d.what)
		}
	}
	if len(names) > 0 {
		notes = append(notes, "Watch does not count "+strings.Join(names, ", ")+"; CheckGrowth does")
	}
	return notes
}
