package vet

import "go/ast"

// Each search may make ownVisits visits. Beyond that, all the searches of a
// function share baseVisits, and visitsPerStep for each of its steps, and then they
// give up. So the cost stays linear even where thousands of resources live across
// thousands of branches.
const ownVisits, baseVisits, visitsPerStep = 64, 50_000, 12

// affords reports whether a search that has made so many visits may make another.
func (g *graph) affords(visits int) bool {
	if visits < ownVisits {
		return true
	}
	g.budget--
	return g.budget >= 0
}

// search visits the steps after from, nearest first, once in each state. The visit
// may change the state of its path, and returns the steps to go on to.
func search[State comparable](g *graph, from *step, state State, visit func(*step, *State) []*step) {
	type item struct {
		step  *step
		state State
	}
	var queue []item
	seen := map[item]bool{}
	push := func(steps []*step, state State) {
		for _, s := range steps {
			if next := (item{s, state}); !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	push(from.next, state)
	for i := 0; i < len(queue); i++ {
		if !g.affords(i) {
			return
		}
		current := queue[i]
		next := visit(current.step, &current.state)
		push(next, current.state)
	}
}

// A timeline says which steps of a function touch a place.
type timeline struct {
	reads    map[*step][]ast.Expr
	writes   map[*step]bool
	lastRead int  // It is the highest order among the reads.
	hidden   bool // A pointer or a function literal may change the place at any step.
}

type timelineKey struct {
	graph *graph
	place place
}

func (c *checker) timeline(g *graph, p place) *timeline {
	if t := c.timelines[timelineKey{g, p}]; t != nil {
		return t
	}
	t := &timeline{reads: map[*step][]ast.Expr{}, writes: map[*step]bool{}}
	for _, e := range c.reads[p] {
		if s := c.stepOf(g, e); s != nil {
			t.reads[s] = append(t.reads[s], e)
			t.lastRead = max(t.lastRead, s.order)
			t.hidden = t.hidden || c.isAddressed(e)
		}
	}
	for _, w := range c.writes[p] {
		if s := c.stepOf(g, w.target); s != nil {
			t.writes[s] = true
			t.hidden = t.hidden || c.around[w.target].function != g.function
		}
	}
	c.timelines[timelineKey{g, p}] = t
	return t
}

// changes reports whether p may mean something else after s.
func (c *checker) changes(g *graph, s *step, p place) bool {
	for _, prefix := range p.prefixes() {
		if c.timeline(g, prefix).writes[s] {
			return true
		}
	}
	return false
}
