package origin

import (
	"context"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/goroutine"
)

// A Test decides which things are one test's doing.
//
// From Identify on, the test's goroutine carries a pprof label, which all its
// descendants inherit. Entries made before that call are known by the goroutine that
// made them, or its creator. And while no other test can be running, a test answers
// for goroutines that belong to no test at all.
type Test struct {
	*lineage
	record    testRecord
	label     goroutine.Label
	inherited goroutine.Label
	crowded   atomic.Bool // an unrelated check has run beside it

	// MadeEntriesEarlier says that the test's goroutine made an entry before any
	// check of its own began.
	MadeEntriesEarlier bool
}

// A lineage is what is kept of a test for good, since its goroutines may
// outlive it.
type lineage struct {
	outer     *lineage // is that of the check whose label it inherited
	name      string
	goroutine uint32
	number    string // is the value of its label numberLabel

	goroutinesJudged atomic.Bool
	isCommands       bool // is as in MarkAsCommands
}

var lineages sync.Map // goroutine.Label, and number, to *lineage

// runningTests holds the tests whose checks are running.
var runningTests struct {
	sync.Mutex
	list []*Test
}

// recentMakers remembers goroutines that have made an entry, until another takes
// the slot or their check ends.
var recentMakers [256]atomic.Uint32

func makerSlot(g uint32) *atomic.Uint32 { return &recentMakers[g%uint32(len(recentMakers))] }

func noteMaker(g uint32) {
	if slot := makerSlot(g); slot.Load() != g {
		slot.Store(g)
	}
}

func lineageOf(label goroutine.Label) *lineage {
	found, _ := lineages.Load(label)
	l, _ := found.(*lineage)
	return l
}

func (l *lineage) within(other *lineage) bool {
	for l != nil && l != other {
		l = l.outer
	}
	return l != nil
}

// A Runner is a *testing.T, or its like in another test runner.
type Runner interface {
	Helper()
	Name() string
	Cleanup(func())
}

// IsParallel reports whether t, or a test around it, has called Parallel.
func IsParallel(t Runner) bool { return recordOf(reflect.ValueOf(t)).parallel() }

// Identify makes the calling goroutine, and those that it starts, t's until End.
func Identify(t Runner) *Test {
	id := &Test{record: recordOf(reflect.ValueOf(t)), inherited: goroutine.CurrentLabel()}
	id.lineage = enter(t.Name())
	id.label = goroutine.CurrentLabel()
	alreadyChecked := id.outer != nil && id.outer.goroutine == id.goroutine
	id.MadeEntriesEarlier = !alreadyChecked && makerSlot(id.goroutine).Load() == id.goroutine

	// Tests also overlap without Parallel: under another runner, or when t.Run
	// is called from several goroutines.
	runningTests.Lock()
	defer runningTests.Unlock()
	for _, other := range runningTests.list {
		switch {
		case id.record.parallel():
		case id.within(other.lineage):
			if !id.record.IsValid() && other.Parallel() {
				id.crowded.Store(true)
			}
		case id.record.IsValid() == other.record.IsValid() && !other.record.parallel():
			id.crowded.Store(true)
			other.crowded.Store(true)
		}
	}
	runningTests.list = append(runningTests.list, id)
	return id
}

// EnterSubtest names the subtest that the calling goroutine has just begun to run, which has
// no check of its own. What it makes is still the doing of the test around it.
func EnterSubtest(name string) { enter(name) }

// enter gives the calling goroutine a label of its own.
func enter(name string) *lineage {
	self, _ := goroutine.Lineage()
	l := &lineage{outer: lineageOf(goroutine.CurrentLabel()), name: name, goroutine: uint32(self), number: nextNumber()}
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(numberLabel, l.number, "test", name)))
	lineages.Store(goroutine.CurrentLabel(), l)
	lineages.Store(l.number, l)
	return l
}

// Name returns the name that the test gave.
func (id *Test) Name() string { return id.name }

// End undoes Identify.
func (id *Test) End() {
	makerSlot(id.goroutine).CompareAndSwap(id.goroutine, 0)
	if goroutine.CurrentLabel() == id.label {
		goroutine.SetLabel(id.inherited)
	}
	runningTests.Lock()
	defer runningTests.Unlock()
	runningTests.list = slices.DeleteFunc(runningTests.list, func(other *Test) bool { return other == id })
}

// Parallel reports whether other tests may be running beside this one.
func (id *Test) Parallel() bool { return id.crowded.Load() || id.record.parallel() }

// Blames returns the test of whether an entry, one of those that are live, is this
// test's. since is when its check began.
func (id *Test) Blames(live []*Record, since Stamp) func(*Record) bool {
	creators := map[uint32]uint32{}
	for _, r := range live {
		if r.creator != 0 {
			creators[r.goroutine] = r.creator
		}
	}
	alone := !id.Parallel()
	began, beganKnown := id.record.began()
	return func(r *Record) bool {
		owner := lineageOf(r.label)
		if owner.within(id.lineage) {
			return true
		}
		// What a checked test's own goroutine makes is known by the label alone.
		for g := r.goroutine; g != 0 && (owner == nil || owner.goroutine != r.goroutine); g = creators[g] {
			if g == id.goroutine {
				return true
			}
		}
		const mainGoroutine = 1
		switch {
		case !alone || owner != nil && owner != id.outer:
			return false
		case r.Stamp < since:
			return beganKnown && r.Stamp >= began && !id.IsAnotherTests(r.Stack.Frames())
		case r.label != nil && owner == nil: // pprof.Do has replaced a label, perhaps ours.
			return !id.IsAnotherTests(r.Stack.Frames())
		}
		return r.creator <= mainGoroutine // It is a timer's, or a server's that no test started.
	}
}

// Made returns those of the live entries that a parallel test has made. Unlike Blames it
// includes what was made under the test's earlier checks.
func (id *Test) Made(live []*Record) []*Record {
	blames, first := id.Blames(live, Now()), id.lineage
	for first.outer != nil && first.outer.goroutine == id.goroutine {
		first = first.outer
	}
	return slices.DeleteFunc(slices.Clone(live), func(r *Record) bool { return !lineageOf(r.label).within(first) && !blames(r) })
}

// IsAnotherTests reports whether a goroutine began in a different test function.
func (id *Test) IsAnotherTests(stack []Frame) bool {
	if len(stack) == 0 {
		return false
	}
	function := stack[len(stack)-1].TopFunction()
	return id.record.IsValid() && strings.HasPrefix(function, "Test") && function != id.function()
}

// IsOwn reports whether a stack passes through the function of this test, or a literal in it.
func (id *Test) IsOwn(stack []Frame) bool {
	return slices.ContainsFunc(stack, func(f Frame) bool { return f.InTestFile() && f.TopFunction() == id.function() })
}

func (id *Test) function() string {
	name, _, _ := strings.Cut(id.name, "/")
	return name
}

// MarkAsCommands says that this is the check which the tenure command puts around a test. Another
// follows the last test, so this one answers only for what is sure to be its own. And it is judged after
// the test's own checks, so that what their options excuse is excused here too.
func (id *Test) MarkAsCommands() { id.isCommands = true }

// IsCommands reports whether MarkAsCommands has been called. id may be nil.
func (id *Test) IsCommands() bool { return id != nil && id.isCommands }
