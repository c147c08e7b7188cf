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
