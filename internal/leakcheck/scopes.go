package leakcheck

import "github.com/tenure/tenure/internal/origin"

// The kinds that the scopes themselves know of.
const (
	Scope Kind = "scope"
	Entry Kind = "entry"
)

// scopes needs no baseline, because each entry says when it was made.
var scopes = detector{
	what: "scopes", perTest: true,
	kinds: map[Kind]wording{
		Scope: {"scope", "left open", "defer its Close where it is made, or let Scope.Run or NewTestScope close it", failing},
		Entry: {"entry", "left in an older scope", "close it when done, or give it to a shorter scope; if it is kept on purpose, pass IgnoreScope", failing},
	},
	begin: withoutBaseline(gainedEntries),
}

// gainedEntries reports a scope that was left open with what it holds, and not its
// entries again.
func gainedEntries(l *look) (items []item, _ error) {
	type suspect struct {
		*origin.Record
		origin.Description
	}
	var suspects []suspect
	covered, blames := coverage{}, l.blames()
	for _, r := range l.live {
		if !blames(r) {
			continue
		}
		if d, live := r.Entry.Describe(r); live {
			suspects = append(suspects, suspect{r, d})
			if d.Scope && !d.Permanent {
				covered[r.Entry] = true
			}
		}
	}
	counted := map[any]bool{}
	for _, s := range suspects {
		it := item{id: s.Record}
		if !s.Permanent && !covered.includes(s.Entry.Owner()) {
			it = describeEntry(s.Record, s.Scope, counted)
		}
		items = append(items, it)
	}
	return items, nil
}

// blames returns the test of whether an entry is this check's to report.
func (l *look) blames() func(*origin.Record) bool {
	blames := func(r *origin.Record) bool { return r.Stamp > l.since }
	if l.test != nil {
		blames = l.test.Blames(l.live, l.since)
	}
	return func(r *origin.Record) bool { return !r.Judged() && blames(r) }
}

// describeEntry counts a shared value only if it is not among those counted.
func describeEntry(r *origin.Record, isScope bool, counted map[any]bool) item {
	path := r.Entry.Path(r)
	it := item{kind: Entry, id: r, count: 1, name: path, class: path, scope: path, stack: r.Stack.Frames()}
	if isScope {
		it.kind = Scope
	}
	r.Entry.Resources(r, func(held origin.Resource) {
		if held.Shared == nil || !counted[held.Shared] {
			it.usage, counted[held.Shared] = it.usage.Plus(held.Cost, 1), true
		}
		if isScope {
			it.holds = addExamples(it.holds, held.Name)
		}
	})
	if _, live := r.Entry.Describe(r); !live {
		return item{}
	}
	return it
}

// A coverage says, of each scope seen so far, whether it or an ancestor is reported as
// a whole.
type coverage map[origin.Entry]bool

func (c coverage) includes(scope origin.Entry) (answer bool) {
	var passed []origin.Entry
	for ; scope != nil; scope = scope.Owner() {
		if known, ok := c[scope]; ok {
			answer = known
			break
		}
		passed = append(passed, scope)
	}
	for _, s := range passed {
		c[s] = answer
	}
	return answer
}
