package origin

import (
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// numberLabel tells checks apart in a profile, which gives labels only as text. The names
// of tests would not, since they repeat.
const numberLabel = "tenure.check"

var lastNumber atomic.Uint64

func nextNumber() string { return strconv.FormatUint(lastNumber.Add(1), 10) }

// MarkGoroutinesJudged keeps the tests around this one from counting its goroutines as theirs.
func (id *Test) MarkGoroutinesJudged() { id.goroutinesJudged.Store(true) }

// Started returns those of the suspects that are this test's doing. all lists every goroutine.
//
// A traceback names each goroutine's creator, which settles the matter while the whole line
// of creators lives. Otherwise the label does. Only the profile has labels, and it has no
// ids, so it says how many goroutines with each stack are this test's. Of several that
// have the same stack and no living creator, any may stand for another.
func (id *Test) Started(suspects, all []*Goroutine) (ours []*Goroutine) {
	descent, alone := id.descents(all), !id.Parallel() && !id.isCommands
	var unsure []*Goroutine
	for _, g := range suspects {
		switch d := descent(g.ID); {
		case d == fromTest, id.isCommands && id.IsOwn(g.Stack):
			ours = append(ours, g)
		case d == unknownDescent || alone:
			unsure = append(unsure, g)
		}
	}
	if len(unsure) == 0 {
		return ours
	}
	tally := id.labelled(alone)
	unmatched := slices.Clone(ours)
	// One that is running has moved between the traceback and the profile, but began in the same place.
	for _, key := range []func([]Frame) string{wholeStack, firstFunction} {
		take := tally.by(key)
		unmatched = slices.DeleteFunc(unmatched, take)
		unsure = slices.DeleteFunc(unsure, func(g *Goroutine) bool {
			taken := take(g)
			if taken {
				ours = append(ours, g)
			}
			return taken
		})
	}
	return ours
}

type descent int

const (
	unknownDescent descent = iota // One of its line has returned.
	fromTest
	fromElsewhere
)

// descents returns the function that follows a goroutine's line of creators.
func (id *Test) descents(all []*Goroutine) func(uint64) descent {
	creators, known := make(map[uint64]uint64, len(all)), map[uint64]descent{0: fromElsewhere}
	for _, g := range all {
		creators[g.ID] = g.Creator
	}
	var follow func(uint64) descent
	follow = func(g uint64) descent {
		d, isKnown := known[g]
		creator, lives := creators[g]
		switch {
		case isKnown:
		case uint32(g) == id.goroutine:
			d = fromTest
		case lives:
			d = follow(creator)
			known[g] = d
		}
		return d
	}
	return follow
}

// A tally counts goroutines by stack.
type tally []*stackCount

type stackCount struct {
	stack []Frame
	left  int
}

// by returns a function that takes one from the count of a goroutine's stack, if any is left.
func (t tally) by(key func([]Frame) string) func(*Goroutine) bool {
	counts := map[string]tally{}
	for _, c := range t {
		if c.left > 0 {
			k := key(c.stack)
			counts[k] = append(counts[k], c)
		}
	}
	return func(g *Goroutine) bool {
		k := key(g.Stack)
		alike := counts[k]
		if len(alike) == 0 {
			return false
		}
		alike[0].left--
		if alike[0].left == 0 {
			counts[k] = alike[1:]
		}
		return true
	}
}

func wholeStack(stack []Frame) string {
	var key []byte
	for _, f := range stack {
		if !f.IsRuntime() {
			key = strconv.AppendInt(append(key, f.File...), int64(f.Line), 10)
		}
	}
	return string(key)
}

func firstFunction(stack []Frame) string {
	for _, f := range slices.Backward(stack) {
		if !f.IsRuntime() {
			return f.Function
		}
	}
	return ""
}

// labelled counts the goroutines that the test answers for, by their labels.
func (id *Test) labelled(alone bool) (t tally) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder does not fail.
	_, records, _ := strings.Cut(profile.String(), "\n")
	for record := range strings.SplitSeq(records, "\n\n") {
		head, rest, _ := strings.Cut(record, "\n")
		_, number, _ := strings.Cut(rest, `"`+numberLabel+`":"`)
		number, _, _ = strings.Cut(number, `"`)
		found, _ := lineages.Load(number)
		owner, _ := found.(*lineage)
		count, addresses, ok := strings.Cut(head, " @ ")
		if !ok || !id.answersFor(owner, alone) {
			continue
		}
		var pcs []uintptr
		for address := range strings.FieldsSeq(addresses) {
			pc, _ := strconv.ParseUint(address, 0, 64) // The runtime wrote it.
			pcs = append(pcs, uintptr(pc))
		}
		t = append(t, &stackCount{Expand(pcs), int(leadingNumber(count))})
	}
	return t
}

// answersFor reports whether a goroutine with that owner, which may be nil, is this test's to
// report. While it runs alone, that includes what no other test accounts for.
func (id *Test) answersFor(owner *lineage, alone bool) bool {
	for l := owner; l != nil; l = l.outer {
		if l == id.lineage {
			return true
		}
		if l.goroutinesJudged.Load() {
			return false
		}
	}
	return alone && (owner == nil || id.within(owner))
}
