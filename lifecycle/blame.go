package lifecycle

import (
	"context"
	"reflect"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// A testIdentity decides which entries are one test's doing.
//
// From the call of AssertNoLeaks on, the test's goroutine carries a pprof label,
// which all its descendants inherit. Entries made before that call are known by
// the goroutine that made them, or its creator. And while no other test can be
// running, whatever is made by a goroutine that no test claims is this test's.
type testIdentity struct {
	common    reflect.Value // the struct behind a *testing.T or B, if it is one
	self      goroutine.ID
	goroutine uint64
	label     goroutine.Label
	inherited goroutine.Label
	outer     *testIdentity // of the running check whose label it inherited
	crowded   atomic.Bool   // an unrelated check has run beside it
}

// tests holds the identity of each test whose check is running.
var tests sync.Map // goroutine.Label to *testIdentity

func testWithLabel(label goroutine.Label) *testIdentity {
	found, _ := tests.Load(label)
	id, _ := found.(*testIdentity)
	return id
}

func isCheckedGoroutine(label goroutine.Label) bool {
	id := testWithLabel(label)
	return id != nil && id.self == goroutine.Current()
}

func identify(t TestingT) *testIdentity {
	id := &testIdentity{common: commonOf(reflect.ValueOf(t)), self: goroutine.Current(), inherited: goroutine.CurrentLabel()}
	id.goroutine, _ = goroutine.Lineage()
	id.outer = testWithLabel(id.inherited)
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("test", t.Name())))
	id.label = goroutine.CurrentLabel()
	tests.Store(id.label, id)

	// Another runner's T does not say whether it is parallel. It is taken to be
	// if its check overlaps that of another such T.
	if !id.common.IsValid() {
		for _, found := range tests.Range {
			if other := found.(*testIdentity); !other.common.IsValid() && !id.within(other) && other.outer == id.outer {
				id.crowded.Store(true)
				other.crowded.Store(true)
			}
		}
	}
	return id
}

func (id *testIdentity) end() {
	tests.Delete(id.label)
	if goroutine.CurrentLabel() == id.label {
		goroutine.SetLabel(id.inherited)
	}
}

func (id *testIdentity) within(other *testIdentity) bool {
	for id != nil && id != other {
		id = id.outer
	}
	return id != nil
}

// commonOf finds the testing package's record of a test, through any wrappers
// that embed it. That package tells neither whether a test is parallel nor when
// it began, so both are read from the record.
func commonOf(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	t := v.Type()
	if t.PkgPath() == "testing" && t.Name() == "common" && v.FieldByName("isParallel").Kind() == reflect.Bool {
		return v
	}
	for i := range t.NumField() {
		if t.Field(i).Anonymous {
			if common := commonOf(v.Field(i)); common.IsValid() {
				return common
			}
		}
	}
	return reflect.Value{}
}

// parallel reports whether other tests may be running beside this one.
func (id *testIdentity) parallel() bool {
	for common := id.common; common.IsValid(); common = commonOf(common.FieldByName("parent")) {
		if common.FieldByName("isParallel").Bool() {
			return true
		}
	}
	return id.crowded.Load() || !id.common.IsValid() && id.outer != nil && id.outer.parallel()
}

// began returns when the test began, or otherwise if that is not known.
func (id *testIdentity) began(otherwise time.Time) time.Time {
	if !id.common.IsValid() {
		return otherwise
	}
	start := id.common.FieldByName("start")
	if start.Kind() == reflect.Struct && start.NumField() == 1 {
		start = start.Field(0)
	}
	if !start.IsValid() || start.Type() != reflect.TypeFor[time.Time]() || !start.CanAddr() {
		return otherwise
	}
	if at := *(*time.Time)(start.Addr().UnsafePointer()); !at.IsZero() && at.Before(otherwise) {
		return at
	}
	return otherwise
}

// blames returns the test of whether an entry is this test's.
func (id *testIdentity) blames(live []*origin, since time.Time) func(*origin) bool {
	creators := map[uint64]uint64{}
	for _, o := range live {
		if o.creator != 0 {
			creators[o.goroutine] = o.creator
		}
	}
	alone, began := !id.parallel(), id.began(since)
	return func(o *origin) bool {
		if o.label == id.label {
			return true
		}
		for g := o.goroutine; g != 0; g = creators[g] {
			if g == id.goroutine {
				return true
			}
		}
		unclaimed := o.label == nil || o.label == id.inherited
		return alone && unclaimed && !o.at.Before(began)
	}
}

// hasEarlierEntries reports whether the test's goroutine made an entry before
// the check began.
func (id *testIdentity) hasEarlierEntries() bool {
	return recentMakers[id.goroutine%uint64(len(recentMakers))].Load() == id.goroutine
}

// recentMakers remembers goroutines that have made an entry outside a check,
// until another takes the slot.
var recentMakers [256]atomic.Uint64
