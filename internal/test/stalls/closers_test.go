//go:build linux || darwin

package stalls

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker"
)

func tracedScope(t *testing.T) *lifecycle.Scope {
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	return lifecycle.NewTestScope(t)
}

func closeEarly(c interface{ Close() error }) { _ = c.Close() }

func useNothing(int) error { return nil }

func TestEachKindOfResourceSaysWhoClosedIt(t *testing.T) {
	s := tracedScope(t)
	p := newPool(s, pool.Config[int]{})
	lease := testenv.Must(p.Get(t.Context(), s))
	process := testenv.Must(proc.Start(s, exec.Command("sleep", "600")))
	w := testenv.Must(worker.Start(s))
	for _, c := range []interface{ Close() error }{lease, p, process, w} {
		closeEarly(c)
	}
	for _, err := range []error{lease.Use(useNothing), second(p.Get(t.Context(), s)), process.Signal(os.Kill), w.Flush(t.Context())} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
		assert.ErrorContains(t, err, "already closed, by stalls.closeEarly (")
	}
}

func TestProcessNamesTheShutdownThatKilledItAheadOfItsTurn(t *testing.T) {
	s := tracedScope(t)
	root, elsewhere := s.Child("root"), s.Child("elsewhere")
	job := root.Child("job")
	inside := testenv.Must(proc.Start(job, exec.Command("sleep", "600")))
	dependent := testenv.Must(proc.Start(elsewhere, exec.Command("sleep", "600")))
	require.NoError(t, dependent.Handle().AddDependency(job.Handle()))
	release := make(chan struct{})
	testenv.Must(root.Defer("slow", func() error { <-release; return nil }))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	shutDown := closeOwner(func() error { return root.Shutdown(ended) })
	for _, p := range []*proc.Process{inside, dependent} {
		assert.Regexp(t, `already closed, by .*closeOwner`, p.Wait(t.Context()))
	}
	closeEarly(job)
	assert.NotContains(t, inside.Wait(t.Context()).Error(), "closeEarly")
	close(release)
	_ = testenv.Recv(t, shutDown) // It may have given up on the slow release.
}

func TestWhatTheLibraryDoesOnAnotherGoroutineHasTheCallersLine(t *testing.T) {
	s := tracedScope(t).Child("thread", lifecycle.OnThread())
	team := testenv.Must(worker.StartTeam(s, 2))
	require.NoError(t, team.Worker(1).Handle().MoveTo(s.Child("other")))
	testenv.Must(newPool(s, pool.Config[int]{}).Get(t.Context(), s))
	old := team.Worker(0).Process()
	require.NoError(t, s.DoOnThread(team.Worker(0).Restart))
	assert.ErrorContains(t, old.Signal(os.Kill), "already closed, by stalls."+t.Name())

	var visit func(lifecycle.Snapshot)
	visit = func(entry lifecycle.Snapshot) {
		assert.Contains(t, fmt.Sprint(entry.Stack), t.Name(), entry.Name)
		if entry.Name == "worker 1" {
			assert.Contains(t, fmt.Sprint(entry.Stack), "worker.StartTeam")
		}
		for _, inner := range entry.Entries {
			visit(inner)
		}
	}
	visit(s.Snapshot())
}

func TestTheUseOfALeaseIsKnownToItsClose(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	s := tracedScope(t)
	borrower := s.Child("borrower")
	lease := testenv.Must(newPool(s, pool.Config[int]{}).Get(t.Context(), borrower))
	func() {
		defer func() { assert.Regexp(t, `that it is inside(?s:.*)Close: stalls.closeEarly`, fmt.Sprint(recover())) }()
		_ = lease.Use(func(int) error { closeEarly(borrower); return nil })
	}()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	err := lease.Use(func(int) error { return borrower.Shutdown(ended) })
	require.ErrorIs(t, err, lifecycle.ErrBusy)
	assert.ErrorContains(t, err, " by stalls.TestTheUseOfALeaseIsKnownToItsClose (")
}
