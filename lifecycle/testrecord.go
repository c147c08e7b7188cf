package lifecycle

import (
	"reflect"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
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

// fieldOf returns the field at the end of a path of names, or nil.
func fieldOf[T any](r testRecord, names ...string) *T {
	v := r.Value
	for _, name := range names {
		if v.Kind() != reflect.Struct {
			return nil
		}
		v = v.FieldByName(name)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[T]() || !v.CanAddr() {
		return nil
	}
	return (*T)(v.Addr().UnsafePointer())
}

// parallel reports whether the test or one around it has called Parallel.
func (r testRecord) parallel() bool {
	for ; r.IsValid(); r = recordOf(r.FieldByName("parent")) {
		if flag := fieldOf[bool](r, "isParallel"); flag != nil && *flag {
			return true
		}
	}
	return false
}

// began returns when the test began, on the clock of goroutine.Now.
func (r testRecord) began() (at time.Duration, known bool) {
	start := fieldOf[time.Time](r, "start", "now")
	if start == nil || !goroutine.RealTime(*start) || !goroutine.RealTime(time.Now()) {
		return 0, false
	}
	elapsed := time.Since(*start)
	return goroutine.Now() - elapsed, true
}

// cleanupLast is t.Cleanup, but fn runs after the cleanups registered before it
// too. A deferred AssertNoLeaks would otherwise judge before they have closed
// what they are there to close.
func (r testRecord) cleanupLast(t TestingT, fn func()) {
	t.Helper()
	mu, list := fieldOf[sync.RWMutex](r, "mu"), fieldOf[[]func()](r, "cleanups")
	if mu == nil || list == nil {
		t.Cleanup(fn)
		return
	}
	mu.Lock()
	before := len(*list)
	mu.Unlock()
	t.Cleanup(fn)
	mu.Lock()
	defer mu.Unlock()
	if fns := *list; len(fns) == before+1 { // a wrapper may keep its own list
		ours := fns[before]
		copy(fns[1:], fns)
		fns[0] = ours
	}
}
