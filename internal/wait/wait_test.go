package wait

import (
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/errs"
)

func TestEachExitGivesItsErrorAndTheEventWins(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var closed Event
	closed.Set()
	check := func(t *testing.T) {
		for want, x := range map[error]Exits{
			context.Canceled:       {Context: ended},
			errs.ErrClosed:         {Owners: [2]Owner{new(Event), &closed}},
			os.ErrDeadlineExceeded: {Timeout: time.Millisecond},
		} {
			assert.Equal(t, want, For(new(Event), x))
			assert.Equal(t, want, For(&Event{Remote: true}, x))
			assert.NoError(t, For(&closed, x))
		}
		assert.NoError(t, Sleep(time.Millisecond, Exits{}))
		assert.Equal(t, context.Canceled, Sleep(time.Hour, Exits{Context: ended}))
	}
	check(t)
	synctest.Test(t, check)
}

func TestPollEndsWithSuccessOrItsPatience(t *testing.T) {
	calls := 0
	assert.True(t, Poll(0, func() bool { calls++; return calls == 3 }))
	assert.False(t, Poll(time.Millisecond, func() bool { return false }))
}

func TestEventFromOutsideReachesABubble(t *testing.T) {
	for _, remote := range []bool{false, true} {
		e, waiting := &Event{Remote: remote}, make(chan struct{})
		go func() { <-waiting; e.Set() }()
		synctest.Test(t, func(*testing.T) {
			done := e.Done()
			close(waiting)
			<-done
		})
	}
}

func TestDoInterruptsAndThenWaits(t *testing.T) {
	wake, returned := make(chan struct{}), false
	err := Do(Exits{Timeout: time.Millisecond}, func() { <-wake; returned = true }, func() { close(wake) })
	assert.Equal(t, os.ErrDeadlineExceeded, err)
	assert.True(t, returned)
}

func TestEachStopsAtTheFirstFailureAndPassesOnAPanic(t *testing.T) {
	var calls atomic.Int64
	require.NoError(t, Each(100, 4, func(int) error { calls.Add(1); return nil }))
	assert.Equal(t, io.EOF, Each(100, 1, func(int) error { calls.Add(1); return io.EOF }))
	assert.EqualValues(t, 101, calls.Load())
	assert.PanicsWithValue(t, "boom", func() { _ = Each(3, 3, func(int) error { panic("boom") }) })
}

func TestThreadServesWhileItWaits(t *testing.T) {
	thread := NewThread()
	err := thread.ServeDuring(func() error {
		defer thread.Stop()
		var mu sync.Mutex
		var changed Cond
		var first, second Task
		var both sync.WaitGroup
		waiting := make(chan struct{})
		both.Go(func() {
			_, _ = thread.Do(Exits{}, func() error {
				first = Self()
				mu.Lock()
				defer mu.Unlock()
				close(waiting)
				return changed.Wait(&mu, Exits{})
			})
		})
		<-waiting
		_, err := thread.Do(Exits{}, func() error {
			second = Self()
			assert.Equal(t, []bool{true, false}, []bool{second.HoldsUp(first), first.HoldsUp(second)})
			changed.Broadcast()
			return Finish(OffThread(func() error {
				assert.Nil(t, CurrentThread())
				return io.EOF
			}))
		})
		both.Wait()
		return err
	})
	assert.Equal(t, io.EOF, err)
	ran, err := thread.Do(Exits{}, nil)
	assert.Equal(t, []any{false, errs.ErrClosed}, []any{ran, err})
}
