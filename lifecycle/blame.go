package lifecycle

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

// A testIdentity decides which entries are one test's doing.
//
// From the call of AssertNoLeaks on, the test's goroutine carries a pprof label,
// which all its descendants inherit. Entries made before that call are known by
// the goroutine that made them, or its creator. And while no other test can be
// running, a test answers for goroutines that belong to no test at all.
type testIdentity struct {
	*lineage
	record    testRecord
	name      string
	goroutine uint64
	label     goroutine.Label
	inherited goroutine.Label
	crowded   atomic.Bool // an unrelated check has run beside it
}

// A lineage is what is kept of a test for good, since its goroutines may
// outlive it.
type lineage struct {
	outer *lineage       // of the check whose label it inherited
	self  atomic.Uintptr // the test's goroutine.ID, while its check runs
}

var lineages sync.Map // goroutine.Label to *lineage

// runningTests holds the tests whose checks are running.
var runningTests struct {
	sync.Mutex
	list []*testIdentity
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

func isCheckedGoroutine(label goroutine.Label) bool {
	l := lineageOf(label)
	return l != nil && goroutine.ID(l.self.Load()) == goroutine.Current()
}

func identify(t TestingT) *testIdentity {
	id := &testIdentity{record: recordOf(reflect.ValueOf(t)), name: t.Name(), inherited: goroutine.CurrentLabel()}
	id.lineage = &lineage{outer: lineageOf(id.inherited)}
	id.self.Store(uintptr(goroutine.Current()))
	id.goroutine, _ = goroutine.Lineage()
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("test", id.name)))
	id.label = goroutine.CurrentLabel()
	lineages.Store(id.label, id.lineage)

	// Tests also overlap without Parallel: under another runner, or when t.Run
	// is called from several goroutines.
	runningTests.Lock()
	defer runningTests.Unlock()
	for _, other := range runningTests.list {
		switch {
		case id.record.parallel():
		case id.within(other.lineage):
			if !id.record.IsValid() && other.parallel() {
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

func (id *testIdentity) end() {
	id.self.Store(0)
	if goroutine.CurrentLabel() == id.label {
		goroutine.SetLabel(id.inherited)
	}
	runningTests.Lock()
	defer runningTests.Unlock()
	runningTests.list = slices.DeleteFunc(runningTests.list, func(other *testIdentity) bool { return other == id })
}

// parallel reports whether other tests may be running beside this one.
func (id *testIdentity) parallel() bool { return id.crowded.Load() || id.record.parallel() }

// blames returns the test of whether an entry is this test's. since is the
// serial of the check's start.
func (id *testIdentity) blames(live []*origin, since uint64) func(*origin) bool {
	creators := map[uint64]uint64{}
	for _, o := range live {
		if o.creator != 0 {
			creators[o.goroutine] = o.creator
		}
	}
	alone, stacks := !id.parallel(), symbolizer{}
	began, beganKnown := id.record.began()
	return func(o *origin) bool {
		owner := lineageOf(o.label)
		if owner.within(id.lineage) {
			return true
		}
		for g := o.goroutine; g != 0; g = creators[g] {
			if g == id.goroutine {
				return true
			}
		}
		const mainGoroutine = 1
		switch {
		case !alone || owner != nil && owner != id.outer:
			return false
		case o.serial < since:
			return beganKnown && o.at >= began && !id.isAnotherTests(stacks.frames(o.stack))
		case o.label != nil && owner == nil: // pprof.Do has replaced a label, perhaps ours
			return !id.isAnotherTests(stacks.frames(o.stack))
		}
		return o.creator <= mainGoroutine // a timer, or a server that no test started
	}
}

// isAnotherTests reports whether a goroutine began in a different test function.
func (id *testIdentity) isAnotherTests(stack []Frame) bool {
	if len(stack) == 0 {
		return false
	}
	ours, _, _ := strings.Cut(id.name, "/")
	names := strings.Split(stack[len(stack)-1].shortFunction(), ".")
	return id.record.IsValid() && len(names) > 1 && strings.HasPrefix(names[1], "Test") && names[1] != ours
}

// hasEarlierEntries reports whether the test's goroutine made an entry before
// the check began.
func (id *testIdentity) hasEarlierEntries() bool {
	return recentMakers[id.goroutine%uint64(len(recentMakers))].Load() == id.goroutine
}

// recentMakers remembers goroutines that have made an entry outside a check,
// until another takes the slot.
var recentMakers [256]atomic.Uint64
