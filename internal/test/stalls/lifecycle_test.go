//go:build linux || darwin

package stalls

import (
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// holdUp runs start, which is to call its argument, on a new goroutine. It returns once
// that call has begun, and the call lasts until the one under test has returned.
func (s *scene) holdUp(start func(hold func() error) error) {
	entered, resume := make(chan struct{}), make(chan struct{})
	done := testenv.Go(func() error { return start(func() error { close(entered); <-resume; return nil }) })
	testenv.Recv(s, entered)
	s.afterCall(func() { close(resume); _ = testenv.Recv(s, done) })
}

// behindBusyThread returns a scope that the owner's Close closes, and whose thread is
// stuck in a call.
func behindBusyThread(s *scene) *lifecycle.Scope {
	busy := s.outer.Child("busy", lifecycle.OnThread())
	s.holdUp(busy.DoOnThread)
	s.scope = busy.Child("owner")
	s.close = s.scope.Close
	return s.scope
}

// shutDown stages a Shutdown of a scope in which stall has left something stuck.
func shutDown(stall func(s *scene, stuck *lifecycle.Scope)) func(*scene) func() error {
	return func(s *scene) func() error {
		stuck := lifecycle.NewTestScope(s) // It is off the thread, which a release would keep busy.
		stall(s, stuck)
		return func() error { return stuck.Shutdown(s.ctx) }
	}
}

func TestLifecycle(t *testing.T) {
	release := func(int) error { return nil }
	runRows(t, []row{
		{"Scope.DoOnThread", "the thread is busy", byOwner, func(s *scene) func() error {
			owner := behindBusyThread(s)
			return func() error { return owner.DoOnThread(func() error { return nil }) }
		}},
		{"Acquire", "the thread is busy", byOwner, func(s *scene) func() error {
			owner := behindBusyThread(s)
			return func() error {
				return second(lifecycle.Acquire(owner, "v", func() (int, error) { return 0, nil }, release))
			}
		}},
		{"Scope.Shutdown", "a user stays", byContext, shutDown(func(s *scene, stuck *lifecycle.Scope) {
			r := testenv.Must(lifecycle.Own(stuck, "v", 0, release))
			s.holdUp(func(hold func() error) error { return r.Use(func(int) error { return hold() }) })
		})},
		{"Scope.Shutdown", "stuck in a release", byContext, shutDown(func(s *scene, stuck *lifecycle.Scope) {
			s.holdUp(func(hold func() error) error { return testenv.Must(stuck.Defer("v", hold)).Close() })
		})},
		{"Scope.Shutdown", "slow to open", byContext, shutDown(func(s *scene, stuck *lifecycle.Scope) {
			s.holdUp(func(hold func() error) error {
				return second(lifecycle.Acquire(stuck, "v", func() (int, error) { return 0, hold() }, release))
			})
		})},
	})
}
