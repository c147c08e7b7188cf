package lifecycle_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestOuterThreadScopeWorksInBubbles(t *testing.T) {
	s, j := checked(t).Child("s", lifecycle.OnThread()), new(journal)
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			require.NoError(t, s.DoOnThread(nothing))
			r := testenv.Must(lifecycle.Acquire(s, "v", func() (string, error) { return "v", nil }, j.release))
			require.NoError(t, r.Close())
			child := s.Child("child", lifecycle.Unordered())
			j.add(child, "x")
			j.add(child, "x")
			require.NoError(t, child.Shutdown(t.Context()))
			assert.Zero(t, time.Since(began), "the fake clock stands still while the thread works")
		})
	}
	synctest.Test(t, func(t *testing.T) { require.NoError(t, s.Close()) })
	assert.Equal(t, "v x x v x x", j.String())
}

func TestContextOfAnOuterScopeEndsInsideAndOutsideABubble(t *testing.T) {
	root := checked(t)
	late, during, inside := root.Child("late"), root.Child("during"), root.Child("inside")
	outer, closeNow := inside.Context(), make(chan struct{})
	closed := testenv.Go(func() error { <-closeNow; return during.Close() })
	synctest.Test(t, func(t *testing.T) {
		assert.NotNil(t, late.Context().Done())
		ctx := during.Context()
		close(closeNow)
		<-ctx.Done()
		assert.Equal(t, lifecycle.ErrClosed, context.Cause(ctx))
		require.NoError(t, inside.Close())
	})
	succeeds(t, closed)
	testenv.Recv(t, outer.Done())
	require.NoError(t, late.Close())
	testenv.Recv(t, late.Context().Done())
}

func TestCloseInABubbleWaitsForUsersOnEitherSide(t *testing.T) {
	s, j, user := checked(t), new(journal), newStage()
	usedOutside := j.own(s, "outside", lifecycle.Interrupt(func() { close(user.resume) }))
	usedInside := j.own(s, "inside")
	used := testenv.Go(func() error { return usedOutside.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, usedOutside.Close())

		began := time.Now()
		go func() { _ = usedInside.Use(func(string) error { time.Sleep(time.Hour); return nil }) }()
		synctest.Wait()
		require.NoError(t, usedInside.Close())
		assert.Equal(t, time.Hour, time.Since(began))
	})
	succeeds(t, used)
	assert.Equal(t, "outside inside", j.String())
}

func TestScopeMadeInABubbleRunsOnItsClock(t *testing.T) {
	noLeaks(t)
	synctest.Test(t, func(t *testing.T) {
		s, began := lifecycle.NewScope("s", lifecycle.OnThread()), time.Now()
		testenv.Must(s.Defer("slow", func() error { time.Sleep(time.Hour); return nil }))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.ErrorIs(t, s.Shutdown(ctx), lifecycle.ErrBusy)
		assert.Equal(t, time.Minute+time.Second, time.Since(began))
		require.NoError(t, s.Close())
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

// usedOutside returns a scope with an entry that a goroutine outside every bubble is using.
func usedOutside(t *testing.T, j *journal, opts ...lifecycle.OwnOption) (s *lifecycle.Scope, leave func()) {
	s, user := checked(t).Child("s"), newStage()
	r := j.own(s, "outside", opts...)
	used := testenv.Go(func() error { return r.Use(func(string) error { return user.hold() }) })
	testenv.Recv(t, user.entered)
	t.Cleanup(func() { succeeds(t, used) })
	return s, func() { close(user.resume) }
}

func TestShutdownInABubbleDoesNotRunAheadOfAUserOutside(t *testing.T) {
	for _, addInside := range []bool{false, true} {
		j, reached := new(journal), make(chan struct{})
		s, leave := usedOutside(t, j, lifecycle.Interrupt(func() { close(reached) }))
		go func() { <-reached; time.AfterFunc(20*time.Millisecond, leave) }()
		synctest.Test(t, func(t *testing.T) {
			if addInside {
				ours := make(chan struct{})
				testenv.Must(s.Defer("inside", func() error { close(ours); return nil })) // This is fatal outside the bubble.
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			assert.NoError(t, s.Shutdown(ctx))
			assert.NoError(t, ctx.Err())
		})
		assert.Equal(t, "outside", j.String())
	}
}

func TestCloseThatShutdownGivesUpOnOutlastsTheBubble(t *testing.T) {
	t.Parallel()
	j := new(journal)
	s, leave := usedOutside(t, j)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, s.Shutdown(ctx), lifecycle.ErrBusy)
	})
	leave()
	require.NoError(t, s.Close())
	assert.Equal(t, "outside", j.String())
}

func TestShutdownOfAnOuterScopeWakesItsUserInTheBubble(t *testing.T) {
	s := checked(t).Child("s")
	r := new(journal).own(s, "v")
	synctest.Test(t, func(t *testing.T) {
		go func() {
			_ = r.Use(func(string) error { <-s.Context().Done(); time.Sleep(time.Millisecond); return nil })
		}()
		time.Sleep(time.Hour) // By now the bubble looks at the scope's context only rarely.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.NoError(t, s.Shutdown(ctx))
	})
}
