package pool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

func TestOuterPoolQueuesInsideBubblesAndAfterThem(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		pass := func(*value) error { return nil }
		f := setup(t, pool.Config[*value]{Max: 1, MaxUses: 3, Reset: pass, Check: pass, MaxIdleTime: time.Hour}, opts...)
		for range 2 {
			synctest.Test(t, func(t *testing.T) {
				held := testenv.Must(f.Get(t.Context(), f.scope))
				ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
				defer cancel()
				assert.ErrorIs(t, <-f.goGet(ctx, f.scope), context.DeadlineExceeded)
				time.AfterFunc(24*time.Hour, func() { assert.NoError(t, held.Close()) })
				assert.NoError(t, testenv.Must(f.Get(t.Context(), f.scope)).Close())
			})
		}
		assert.Less(t, f.Stats().WaitTime, 24*time.Hour, "fake time is not counted")
		held := f.get()
		got := f.goGet(t.Context(), f.scope)
		f.awaitWaiters(1)
		require.NoError(t, held.Close())
		assert.NoError(t, testenv.Recv(t, got))
	})
}

func TestWaiterInABubbleIsServedFromOutside(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1})
	held := f.get()
	returned := testenv.Go(func() error { f.awaitWaiters(1); return held.Close() })
	synctest.Test(t, func(t *testing.T) { assert.NoError(t, testenv.Must(f.Get(t.Context(), f.scope)).Close()) })
	assert.NoError(t, testenv.Recv(t, returned))
}

func TestCloseFromOutsideEndsNewThatABubbleAskedFor(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		building := make(chan struct{})
		f := setup(t, pool.Config[*value]{Max: 1, New: func(ctx context.Context, _ *lifecycle.Scope) (*value, error) {
			close(building)
			<-ctx.Done()
			return nil, ctx.Err()
		}}, opts...)
		closed := testenv.Go(func() error { <-building; return f.Close() })
		synctest.Test(t, func(t *testing.T) { assert.ErrorIs(t, <-f.goGet(t.Context(), f.scope), lifecycle.ErrClosed) })
		assert.NoError(t, testenv.Recv(t, closed))
	})
}

func TestValueReturnedInABubbleExpiresOnTheRealClock(t *testing.T) {
	f := setup(t, pool.Config[*value]{Max: 1, MaxIdleTime: time.Millisecond})
	expired := func() bool { return f.live.Load() == 0 }
	require.NoError(t, f.get().Close())
	testenv.Until(t, "the first value expires", expired)
	synctest.Test(t, func(t *testing.T) { assert.NoError(t, testenv.Must(f.Get(t.Context(), f.scope)).Close()) })
	testenv.Until(t, "the bubble's value expires", expired)
	require.NoError(t, f.get().Close())
	testenv.Until(t, "the last value expires", expired)
}

func TestOuterPoolIgnoresTheFakeClockAndClosesInABubble(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, opts ...lifecycle.ScopeOption) {
		f := setup(t, pool.Config[*value]{Max: 2, MaxIdleTime: time.Hour}, opts...)
		f.get()
		synctest.Test(t, func(t *testing.T) {
			require.NoError(t, testenv.Must(f.Get(t.Context(), f.scope)).Close())
			time.Sleep(24 * time.Hour)
			assert.Equal(t, 1, f.Stats().Idle)
			assert.NoError(t, f.Close())
		})
		assert.Zero(t, f.live.Load())
		assert.ErrorIs(t, f.getError(), lifecycle.ErrClosed)
	})
}

func TestPoolMadeInABubbleCountsWaitsOnTheFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := setup(t, pool.Config[*value]{Max: 1})
		held := f.get()
		time.AfterFunc(time.Hour, func() { assert.NoError(t, held.Close()) })
		f.get()
		assert.Equal(t, time.Hour, f.Stats().WaitTime)
	})
}
