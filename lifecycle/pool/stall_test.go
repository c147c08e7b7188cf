package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

// A stall holds whoever calls hold, until open is called.
type stall struct {
	entered, opened chan struct{}
	enter, open     func()
}

// newStall returns a stall that the test must open.
func newStall() *stall {
	s := &stall{entered: make(chan struct{}), opened: make(chan struct{})}
	s.enter, s.open = sync.OnceFunc(func() { close(s.entered) }), sync.OnceFunc(func() { close(s.opened) })
	return s
}

func (s *stall) hold() error {
	s.enter()
	<-s.opened
	return nil
}

func failCheck(*value) error { return errBroken }

// withRelease returns a New that gives each value one more entry.
func withRelease(release func() error, opts ...lifecycle.OwnOption) func(context.Context, *lifecycle.Scope) (*value, error) {
	return func(_ context.Context, s *lifecycle.Scope) (*value, error) {
		_, err := s.Defer("service", release, opts...)
		return nil, err
	}
}

func (f *fixture) goGet(ctx context.Context, borrower *lifecycle.Scope) <-chan error {
	return testenv.Go(func() error { _, err := f.Get(ctx, borrower); return err })
}

// inBothPlaces runs a test for a pool with no thread, and for one with a thread.
func inBothPlaces(t *testing.T, test func(*testing.T, ...lifecycle.ScopeOption)) {
	t.Run("no thread", func(t *testing.T) { test(t) })
	t.Run("on a thread", func(t *testing.T) { test(t, lifecycle.OnThread()) })
}

func TestGetLeavesAStuckDiscardToThePoolWithItsErrors(t *testing.T) {
	for _, by := range []string{"context", "borrower", "pool"} {
		t.Run(by, func(t *testing.T) {
			inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
				stuck := newStall()
				defer stuck.open()
				f := setup(t, pool.Config[*value]{Max: 1, Check: failCheck, New: withRelease(stuck.hold)}, opts...)
				lease := f.get()
				lease.Value().closeErr = errBroken
				require.NoError(t, lease.Close())
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				borrower := f.scope.Child("borrower")
				got := f.goGet(ctx, borrower)
				testenv.Recv(t, stuck.entered)

				want := lifecycle.ErrClosed
				switch by {
				case "context":
					cancel()
					want = context.Canceled
				case "borrower":
					require.NoError(t, borrower.Close())
				}
				if by != "pool" {
					require.ErrorIs(t, testenv.Recv(t, got), want)
					assert.Equal(t, 1, f.Stats().InUse, "the value counts until it is gone")
				}
				closed := testenv.Go(f.Close)
				if by == "pool" {
					require.ErrorIs(t, testenv.Recv(t, got), want)
				}
				stuck.open()
				err := testenv.Recv(t, closed)
				assert.ErrorIs(t, err, errBroken)
				assert.NotErrorIs(t, err, lifecycle.ErrBusy)
				assert.Zero(t, f.live.Load())
			})
		})
	}
}

func TestContextOfGetInterruptsTheValueBeingDiscarded(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		hung := newStall()
		f := setup(t, pool.Config[*value]{Max: 1, Check: failCheck, New: withRelease(hung.hold, lifecycle.Interrupt(hung.open))}, opts...)
		require.NoError(t, f.get().Close())
		ctx, cancel := context.WithCancel(t.Context())
		got := f.goGet(ctx, f.scope)
		testenv.Recv(t, hung.entered)
		cancel()
		assert.ErrorIs(t, testenv.Recv(t, got), context.Canceled)
		assert.Equal(t, 2, f.get().Value().id)
	})
}

func TestErrorAfterAnEscalationHasGivenUpIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, check := newStall(), newStall()
		f := setup(t, pool.Config[*value]{
			Max: 1, Check: func(*value) error { return check.hold() }, Interrupt: func(*value) { check.open() },
			New: withRelease(func() error { return errors.Join(stuck.hold(), errBroken) }),
		})
		require.NoError(t, f.get().Close())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, <-f.goGet(ctx, f.scope), context.DeadlineExceeded)
		closed := testenv.Go(f.Close)
		time.Sleep(time.Minute) // on the bubble's clock
		stuck.open()
		err := <-closed
		assert.ErrorIs(t, err, errBroken)
		assert.NotErrorIs(t, err, lifecycle.ErrBusy)
	})
}

func TestClosingBorrowerWakesCheck(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		check := newStall()
		f := setup(t, pool.Config[*value]{Max: 1, Check: func(*value) error { return check.hold() }, Interrupt: func(*value) { check.open() }}, opts...)
		require.NoError(t, f.get().Close())
		borrower := f.scope.Child("borrower")
		got := f.goGet(t.Context(), borrower)
		testenv.Recv(t, check.entered)
		require.NoError(t, borrower.Close())
		assert.ErrorIs(t, testenv.Recv(t, got), lifecycle.ErrClosed)
		assert.Equal(t, 2, f.get().Value().id)
	})
}

func TestCancelledNewLeavesNothingBehindAndGivesTheCause(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		ctx, cancel := context.WithCancel(t.Context())
		errRelease := errors.New("release failed")
		f := setup(t, pool.Config[*value]{Max: 1, New: func(ctx context.Context, s *lifecycle.Scope) (*value, error) {
			testenv.Must(s.Defer("service", func() error {
				assert.ErrorIs(t, context.Cause(s.Context()), errBroken)
				return errRelease
			}))
			cancel()
			<-ctx.Done()
			return nil, errBroken
		}}, opts...)
		_, err := f.Get(ctx, f.scope)
		assert.ErrorIs(t, err, errBroken)
		assert.ErrorIs(t, err, errRelease)
		assert.Zero(t, f.live.Load())
		assert.Equal(t, pool.Stats{Failed: 1}, f.Stats())
		assert.NoError(t, f.Close())
	})
}

func TestGetLeavesAStuckRollbackToThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, errRelease := newStall(), errors.New("release failed")
		f := setup(t, pool.Config[*value]{Max: 1, New: func(_ context.Context, s *lifecycle.Scope) (*value, error) {
			testenv.Must(s.Defer("service", func() error { return errors.Join(stuck.hold(), errRelease) }))
			return nil, errBroken
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := f.Get(ctx, f.scope)
		assert.ErrorIs(t, err, errBroken)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, pool.Stats{InUse: 1, Failed: 1}, f.Stats())
		stuck.open()
		err = f.Close()
		assert.ErrorIs(t, err, errRelease)
		assert.NotErrorIs(t, err, errBroken, "Get has reported that")
	})
}

func TestWaiterOfAClosingPoolGetsALeaseOrAnError(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for range testenv.Rounds(200) {
		f := newFixture(t, pool.Config[*value]{Max: 1})
		held := f.get()
		got := testenv.Go(func() error {
			lease, err := f.Get(t.Context(), f.scope)
			assert.Equal(t, err != nil, lease == pool.Lease[*value]{})
			return err
		})
		f.awaitWaiters(1)
		require.NoError(t, errors.Join(held.Close(), f.Close()))
		want := pool.Stats{Created: 1, Leases: 2}
		if err := testenv.Recv(t, got); err != nil {
			require.ErrorIs(t, err, lifecycle.ErrClosed)
			want.Leases = 1
		}
		stats := f.Stats()
		stats.WaitTime = 0
		require.Equal(t, want, stats)
	}
}

func TestGoexitOrPanicLosesNoSlot(t *testing.T) {
	for _, in := range []string{"New", "Check", "Reset", "release", "release that panics"} {
		t.Run(in, func(t *testing.T) {
			inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
				var exited atomic.Bool
				exitOnce := func(here string) {
					if here == in && !exited.Swap(true) {
						if in == "release that panics" {
							panic(errBroken)
						}
						runtime.Goexit()
					}
				}
				f := setup(t, pool.Config[*value]{
					Max:   1,
					Check: func(*value) error { exitOnce("Check"); return errBroken },
					Reset: func(*value) error { exitOnce("Reset"); return nil },
					New: func(ctx context.Context, s *lifecycle.Scope) (*value, error) {
						exitOnce("New")
						return withRelease(func() error { exitOnce("release"); exitOnce("release that panics"); return nil })(ctx, s)
					},
				}, opts...)
				ended := make(chan struct{})
				go func() {
					defer close(ended)
					for range 2 {
						assert.NoError(t, f.get().Close())
					}
				}()
				testenv.Recv(t, ended)
				require.True(t, exited.Load())
				require.NoError(t, testenv.Recv(t, f.goGet(t.Context(), f.scope)))
				switch err := f.Close(); in {
				case "release":
					assert.ErrorContains(t, err, "Goexit")
				case "release that panics":
					assert.ErrorIs(t, err, errBroken)
				default:
					assert.NoError(t, err)
				}
			})
		})
	}
}

func TestReleaseOfADiscardedValueMayCloseThePool(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		var f *fixture
		f = setup(t, pool.Config[*value]{Max: 1, Check: failCheck, New: withRelease(func() error { return f.Close() })}, opts...)
		lease := f.get()
		lease.Value().closeErr = errBroken
		require.NoError(t, lease.Close())
		assert.ErrorIs(t, testenv.Recv(t, f.goGet(t.Context(), f.scope)), lifecycle.ErrClosed)
		testenv.Until(t, "a Close has the error", func() bool { return errors.Is(f.Close(), errBroken) })
		assert.Zero(t, f.live.Load())
	})
}

func TestErrorsWithNoCallerAreKeptOrCountedUnderALimit(t *testing.T) {
	// The pool and its one value, with a lease or without, leave no room for more.
	f := setup(t, pool.Config[*value]{Max: 1, Check: failCheck}, lifecycle.Limit(lifecycle.Usage{Resources: 4}))
	for range 11 {
		lease := f.get()
		lease.Value().closeErr = errBroken
		require.NoError(t, lease.Close())
	}
	f.get()
	err := f.Close()
	assert.ErrorIs(t, err, errBroken)
	assert.ErrorContains(t, err, "and 3 more discarded values failed to close")
}
