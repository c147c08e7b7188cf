package wait

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/goroutine"
)

func TestOriginLeadsOutOfABubble(t *testing.T) {
	o := Here()
	var made chan struct{}
	synctest.Test(t, func(t *testing.T) {
		assert.Zero(t, Here())
		assert.Equal(t, io.EOF, o.Do(func() error {
			assert.Zero(t, goroutine.CurrentBubble())
			return io.EOF
		}))
		assert.PanicsWithValue(t, "boom", func() { _ = o.Do(func() error { panic("boom") }) })
		made = o.MakeChan()
	})
	close(made) // This is fatal for a bubble's channel.
}

func TestCarriedContextEndsOutsideItsBubbleWithTheSameError(t *testing.T) {
	var carried context.Context
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var stop func()
		carried, stop = Carry(ctx)
		defer stop()
		assert.NoError(t, Outside.Do(carried.Err))
		<-carried.Done()
	})
	<-carried.Done()
	assert.Equal(t, context.DeadlineExceeded, carried.Err())
}

func TestContextThatOutlastsAnotherEndsLaterWithTheSameError(t *testing.T) {
	check := func(t *testing.T) {
		expired, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		soon, cancel := Outlast(expired, time.Millisecond)
		defer cancel()
		late, cancel := Outlast(expired, time.Hour)
		assert.Equal(t, context.DeadlineExceeded, For(&Event{Remote: true}, Exits{Context: soon}))
		assert.NoError(t, late.Err())
		cancel()
		assert.Equal(t, context.Canceled, late.Err())
	}
	check(t)
	synctest.Test(t, check)
}

func TestOnExitPassesOnTheFirstExitOrNone(t *testing.T) {
	var owner Event
	ctx, cancel := context.WithCancel(t.Context())
	exits, taken := Exits{Context: ctx, Owners: [2]Owner{&owner}}, make(chan error, 3)
	assert.NoError(t, OnExit(exits, func(err error) { taken <- err })())

	stop := OnExit(exits, func(err error) { taken <- err })
	cancel()
	assert.Equal(t, context.Canceled, <-taken)
	owner.Set()
	assert.Equal(t, context.Canceled, stop())
	assert.Empty(t, taken)
}

func TestOnExitStopSeesAnExitThatHasNotBeenPassedOnYet(t *testing.T) {
	for range 100 {
		var owner Event
		stop := OnExit(Exits{Owners: [2]Owner{&owner}}, func(error) {})
		owner.Set()
		require.Equal(t, errs.ErrClosed, stop())
	}
}
