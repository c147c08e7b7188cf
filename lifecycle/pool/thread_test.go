package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

// goOnThread starts fn on the fixture's thread, and returns once it has begun.
func (f *fixture) goOnThread(fn func() error) <-chan error {
	began := make(chan struct{})
	done := testenv.Go(func() error { return f.scope.DoOnThread(func() error { close(began); return fn() }) })
	testenv.Recv(f, began)
	return done
}

// awaitFreeThread returns once the call on the thread is waiting in the library.
func (f *fixture) awaitFreeThread() {
	require.NoError(f, testenv.Recv(f, f.goOnThread(func() error { return nil })))
}

func TestFunctionsRunOnThePoolsThread(t *testing.T) {
	var f *fixture
	calls := 0
	onThread := func(*value) error {
		calls++
		assert.Same(t, wait.ThreadOf(f.scope), wait.CurrentThread())
		return nil
	}
	f = setup(t, pool.Config[*value]{Max: 1, Reset: onThread, Check: onThread,
		New: func(context.Context, *lifecycle.Scope) (*value, error) { return nil, onThread(nil) }}, lifecycle.OnThread())
	require.NoError(t, f.get().Close())
	f.get()
	assert.Equal(t, 3, calls)
}

func TestGetGivesUpWhileTheThreadIsBusy(t *testing.T) {
	for _, before := range []string{"New", "Check"} {
		t.Run(before, func(t *testing.T) {
			f := setup(t, pool.Config[*value]{Max: 1, Check: func(*value) error { return nil }}, lifecycle.OnThread())
			want := pool.Stats{}
			if before == "Check" {
				require.NoError(t, f.get().Close())
				want = pool.Stats{Idle: 1, Leases: 1, Created: 1}
			}
			busy := newStall()
			defer busy.open()
			f.goOnThread(busy.hold)
			ctx, cancel := context.WithCancel(t.Context())
			got := f.goGet(ctx, f.scope)
			testenv.Until(t, "Get has its turn", func() bool { s := f.Stats(); return s.Starting+s.InUse == 1 })
			cancel()
			assert.ErrorIs(t, testenv.Recv(t, got), context.Canceled)
			assert.Equal(t, want, f.Stats(), "nothing has failed, and nothing is discarded")
		})
	}
}

func TestGetsNestedOnOneThreadAreAllServed(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1, Reset: func(*value) error { return nil }}, lifecycle.OnThread())
	held := f.get()
	ctx, cancel := context.WithCancel(t.Context())
	var results []<-chan error
	for i, ctx := range []context.Context{t.Context(), t.Context(), ctx} {
		results = append(results, f.goOnThread(func() error {
			lease, err := f.Get(ctx, f.scope)
			return errors.Join(err, lease.Close())
		}))
		f.awaitWaiters(i + 1)
	}
	cancel()
	assert.ErrorIs(t, testenv.Recv(t, results[2]), context.Canceled)
	require.NoError(t, held.Close())
	assert.NoError(t, testenv.Recv(t, results[1]))
	assert.NoError(t, testenv.Recv(t, results[0]))
	assert.Equal(t, []int{0, 1}, []int{f.Stats().Waiting, f.Stats().Idle})
}

// closers are the ways to end a lease that a borrower holds.
var closers = map[string]func(*fixture, *lifecycle.Scope, pool.Lease[*value]) error{
	"lease":    func(_ *fixture, _ *lifecycle.Scope, l pool.Lease[*value]) error { return l.Close() },
	"borrower": func(_ *fixture, s *lifecycle.Scope, _ pool.Lease[*value]) error { return s.Close() },
	"pool":     func(f *fixture, _ *lifecycle.Scope, _ pool.Lease[*value]) error { return f.Close() },
}

// forEachCloser gives test a lease from a pool on a thread, and a way to end it.
func forEachCloser(t *testing.T, config func() pool.Config[*value], test func(f *fixture, lease pool.Lease[*value], end func() error)) {
	for name, end := range closers {
		t.Run(name, func(t *testing.T) {
			f := setup(t, config(), lifecycle.OnThread())
			borrower := f.scope.Child("borrower")
			lease := testenv.Must(f.Get(t.Context(), borrower))
			test(f, lease, func() error { return end(f, borrower, lease) })
		})
	}
}

func plainConfig() pool.Config[*value] { return pool.Config[*value]{Max: 1} }

func TestEveryCloseOnAThreadWaitsForAUserThatNeedsTheThread(t *testing.T) {
	forEachCloser(t, plainConfig, func(f *fixture, lease pool.Lease[*value], end func() error) {
		user := newStall()
		var left atomic.Bool
		used := testenv.Go(func() error {
			return lease.Use(func(*value) error {
				defer left.Store(true)
				return errors.Join(user.hold(), f.scope.DoOnThread(func() error { return nil }))
			})
		})
		testenv.Recv(f, user.entered)
		endAfterUser := func() error {
			err := end()
			assert.True(f, left.Load(), "Close has returned under a user")
			return err
		}
		first, second := f.goOnThread(endAfterUser), f.goOnThread(endAfterUser)
		f.awaitFreeThread()
		user.open()
		for _, done := range []<-chan error{used, first, second} {
			assert.NoError(f, testenv.Recv(f, done))
		}
	})
}

func TestCloseWakesAUserThatBlocksTheThread(t *testing.T) {
	var user *stall
	config := func() pool.Config[*value] {
		user = newStall()
		return pool.Config[*value]{Max: 1, Interrupt: func(*value) { user.open() }}
	}
	forEachCloser(t, config, func(f *fixture, lease pool.Lease[*value], end func() error) {
		v := lease.Value()
		used := testenv.Go(func() error { return lease.Use(func(*value) error { return f.scope.DoOnThread(user.hold) }) })
		testenv.Recv(f, user.entered)
		assert.NoError(f, testenv.Recv(f, testenv.Go(end)))
		assert.NoError(f, testenv.Recv(f, used))
		assert.True(f, v.released.Load(), "an interrupted value is discarded")
	})
}

func TestCloseWakesAUserOnTheBorrowersThread(t *testing.T) {
	user := newStall()
	f := setup(t, pool.Config[*value]{Max: 1, Interrupt: func(*value) { user.open() }})
	borrower := f.scope.Child("borrower", lifecycle.OnThread())
	lease := testenv.Must(f.Get(t.Context(), borrower))
	used := testenv.Go(func() error {
		return borrower.DoOnThread(func() error { return lease.Use(func(*value) error { return user.hold() }) })
	})
	testenv.Recv(t, user.entered)
	assert.NoError(t, testenv.Recv(t, testenv.Go(borrower.Close)))
	assert.NoError(t, testenv.Recv(t, used))
}

func TestDeadlineReachesTheValueOfAUserThatBlocksTheThread(t *testing.T) {
	user := newStall()
	f := setup(t, pool.Config[*value]{Max: 1, New: withRelease(func() error { return nil }, lifecycle.Interrupt(user.open))}, lifecycle.OnThread())
	borrower := f.scope.Child("borrower")
	lease := testenv.Must(f.Get(t.Context(), borrower))
	used := f.goOnThread(func() error { return lease.Use(func(*value) error { return user.hold() }) })
	expired, cancel := context.WithCancel(t.Context())
	testenv.Recv(t, user.entered)
	cancel()
	assert.NoError(t, borrower.Shutdown(expired))
	assert.NoError(t, testenv.Recv(t, used))
}

func TestCloseOnTopOfAUserGivesWayAndStillCloses(t *testing.T) {
	t.Parallel() // Each case waits for a second.
	forEachCloser(t, plainConfig, func(f *fixture, lease pool.Lease[*value], end func() error) {
		var answered wait.Event
		used := f.goOnThread(func() error {
			return lease.Use(func(*value) error { return wait.For(&answered, wait.Exits{}) })
		})
		ended := f.goOnThread(func() error { answered.Set(); return end() })
		assert.ErrorIs(f, testenv.Recv(f, ended), lifecycle.ErrBusy)
		assert.NoError(f, testenv.Recv(f, used))
		assert.Nil(f, lease.Value())
	})
}

func TestCloseOnTopOfResetReturnsOnlyWhenItIsDone(t *testing.T) {
	t.Parallel()
	var answered *wait.Event
	var resetting chan struct{}
	config := func() pool.Config[*value] {
		answered, resetting = new(wait.Event), make(chan struct{})
		return pool.Config[*value]{Max: 1, Reset: func(v *value) error {
			close(resetting)
			defer func() { v.resets++ }()
			return wait.For(answered, wait.Exits{})
		}}
	}
	forEachCloser(t, config, func(f *fixture, lease pool.Lease[*value], end func() error) {
		v := lease.Value()
		first := f.goOnThread(lease.Close)
		testenv.Recv(f, resetting)
		if err := testenv.Recv(f, f.goOnThread(func() error { answered.Set(); return end() })); err != nil {
			assert.ErrorIs(f, err, lifecycle.ErrBusy)
		}
		assert.Equal(f, 1, v.resets)
		assert.NoError(f, testenv.Recv(f, first))
	})
}

func TestDependentsMayUseALeaseOnAThreadUntilItsTurn(t *testing.T) {
	config := func() pool.Config[*value] { return pool.Config[*value]{Max: 1, Interrupt: func(*value) {}} }
	forEachCloser(t, config, func(f *fixture, lease pool.Lease[*value], end func() error) {
		used := false
		testenv.Must(f.scope.Defer("dependent", func() error {
			return lease.Use(func(*value) error { used = true; return nil })
		}, lifecycle.DependsOn(lease.Handle())))
		assert.NoError(f, end())
		assert.True(f, used)
	})
}

func TestClosedBorrowerIsRefusedWhileTheThreadIsBusy(t *testing.T) {
	f := setup(t, plainConfig(), lifecycle.OnThread())
	borrower, busy := f.scope.Child("borrower"), newStall()
	defer busy.open()
	require.NoError(t, errors.Join(f.get().Close(), borrower.Close()))
	f.goOnThread(busy.hold)
	assert.ErrorIs(t, testenv.Recv(t, f.goGet(t.Context(), borrower)), lifecycle.ErrClosed)
}

func TestGoexitOnTopOfAQueuedGetTakesItOutOfTheQueue(t *testing.T) {
	f := setup(t, plainConfig(), lifecycle.OnThread())
	held := f.get()
	f.goOnThread(f.getError)
	f.awaitWaiters(1)
	f.goOnThread(func() error { runtime.Goexit(); return nil })
	f.awaitWaiters(0)
	require.NoError(t, held.Close())
	assert.Equal(t, 1, f.get().Value().id)
}
