package lifecycle

import (
	"reflect"
	"slices"
	"sync"
)

// testScopes lets AssertNoLeaks close a test's scopes before its verdict,
// whichever of the two cleanups comes first.
var testScopes = struct {
	sync.Mutex
	byTest map[TestingT][]*Scope
}{byTest: map[TestingT][]*Scope{}}

// NewTestScope returns a scope, named after the test, that is closed when the
// test ends and before [AssertNoLeaks] judges it. An error from closing fails
// the test.
func NewTestScope(t TestingT) *Scope {
	t.Helper()
	s := NewScope(t.Name())
	editTestScopes(t, func(open []*Scope) []*Scope { return append(open, s) })
	t.Cleanup(func() {
		t.Helper()
		editTestScopes(t, func(open []*Scope) []*Scope { return slices.DeleteFunc(open, func(o *Scope) bool { return o == s }) })
		closeTestScope(t, s)
	})
	return s
}

// editTestScopes replaces the open scopes of t. It does nothing for a t that cannot be a map's key.
func editTestScopes(t TestingT, edit func(open []*Scope) []*Scope) {
	if !reflect.ValueOf(t).Comparable() {
		return
	}
	testScopes.Lock()
	defer testScopes.Unlock()
	testScopes.byTest[t] = edit(testScopes.byTest[t])
	if len(testScopes.byTest[t]) == 0 {
		delete(testScopes.byTest, t)
	}
}

func closeTestScopes(t TestingT) {
	t.Helper()
	var taken []*Scope
	editTestScopes(t, func(open []*Scope) []*Scope { taken = open; return nil })
	for _, s := range slices.Backward(taken) {
		closeTestScope(t, s)
	}
}

func closeTestScope(t TestingT, s *Scope) {
	t.Helper()
	if err := s.Close(); err != nil {
		t.Errorf("closing the test's scope: %v", err)
	}
}
