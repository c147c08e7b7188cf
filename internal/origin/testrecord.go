package origin

import (
	"reflect"
	"sync"

	"github.com/tenure/tenure/internal/peek"
)

// A testRecord is the testing package's own record of a test, or invalid for
// another runner's. That package does not tell whether a test is parallel or when
// it began, nor let a cleanup go last, so this reaches into the record. Each
// method checks the field's type, and does without if it has changed.
type testRecord struct{ reflect.Value }

// recordOf looks through any wrappers that embed a *testing.T or B.
func recordOf(v reflect.Value) testRecord {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct {
		return testRecord{}
	}
	t := v.Type()
	if t.PkgPath() == "testing" && t.Name() == "common" {
		return testRecord{v}
	}
	for i := range t.NumField() {
		if t.Field(i).Anonymous {
			if r := recordOf(v.Field(i)); r.IsValid() {
				return r
			}
		}
	}
	return testRecord{}
}

// parallel reports whether the test or one around it has called Parallel.
func (r testRecord) parallel() bool {
	for ; r.IsValid(); r = recordOf(r.FieldByName("parent")) {
		if flag := peek.Field[bool](r.Value, "isParallel"); flag != nil && *flag {
			return true
		}
	}
	return false
}

// began returns when the test began.
func (r testRecord) began() (at Stamp, known bool) {
	if !r.IsValid() {
		return 0, false
	}
	return stampOf(r.FieldByName("start"))
}

// CleanupLast is t.Cleanup, but fn runs after the cleanups registered before it
// too. A deferred AssertNoLeaks would otherwise judge before they have closed
// what they are there to close.
func (id *Test) CleanupLast(t Runner, fn func()) {
	t.Helper()
	r := id.record
	mu, list := peek.Field[sync.RWMutex](r.Value, "mu"), peek.Field[[]func()](r.Value, "cleanups")
	if mu == nil || list == nil {
		t.Cleanup(fn)
		return
	}
	mu.Lock()
	before := len(*list)
	mu.Unlock()
	t.Cleanup(func() {
		t.Helper()
		// Package testing keeps the cleanups that have run, and so whatever they were to release.
		mu.Lock()
		clear((*list)[len(*list):cap(*list)])
		mu.Unlock()
		fn()
	})
	mu.Lock()
	defer mu.Unlock()
	if fns := *list; len(fns) == before+1 { // A wrapper may keep its own list.
		ours := fns[before]
		if before > 0 && id.isWithinCommands() {
			fns = fns[1:]
		}
		copy(fns[1:], fns)
		fns[0] = ours
	}
}

func (id *Test) isWithinCommands() bool {
	for l := id.outer; l != nil && l.name == id.name; l = l.outer {
		if l.isCommands {
			return true
		}
	}
	return false
}
