package leakcheck_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// The tests of this package drive the checker as users do, through package lifecycle.

var roles = map[string]func([]string){}

func TestMain(m *testing.M) {
	testenv.Play(roles)
	lifecycle.VerifyTestMain(m)
}

// checked begins a test: it checks for leaks, and returns the test's scope.
func checked(t *testing.T) *lifecycle.Scope {
	lifecycle.AssertNoLeaks(t)
	return lifecycle.NewTestScope(t)
}

func nothing() error { return nil }

func ignore[T any](T) error { return nil }

func add(s *lifecycle.Scope, name string, opts ...lifecycle.OwnOption) {
	testenv.Must(s.Defer(name, nothing, opts...))
}

func own(s *lifecycle.Scope, name string) *lifecycle.Ref[string] {
	return testenv.Must(lifecycle.Own(s, name, name, ignore))
}

// withoutUnavailable drops the note that every report has outside Linux.
func withoutUnavailable(r lifecycle.Report) lifecycle.Report {
	r.Notes = slices.DeleteFunc(r.Notes, func(note string) bool { return strings.Contains(note, "because they need Linux") })
	return r
}
