package origin

import "slices"

// Made returns those of the live entries that a parallel test has made. Unlike Blames it
// includes what was made under the test's earlier checks.
func (id *Test) Made(live []*Record) []*Record {
	blames, first := id.Blames(live, Now()), id.lineage
	for first.outer != nil && first.outer.goroutine == id.goroutine {
		first = first.outer
	}
	return slices.DeleteFunc(slices.Clone(live), func(r *Record) bool { return !lineageOf(r.label).within(first) && !blames(r) })
}
