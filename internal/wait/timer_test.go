package wait

import (
	"context"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keepers() int {
	clock.Lock()
	defer clock.Unlock()
	return clock.keepers
}

func TestGapThatNobodyWatchedCountsAsOneTick(t *testing.T) {
	before := Now()
	time.Sleep(2 * longestGap)
	assert.Equal(t, tick, Now()-before)
}

func TestClockIsKeptOnlyWhileSomethingIsTimed(t *testing.T) {
	var fired Event
	stop := Outside.AfterFunc(time.Hour, func() { t.Error("a stopped timer has fired") })
	defer Outside.AfterFunc(2*tick, fired.Set)()
	require.NoError(t, For(&fired, Exits{Timeout: time.Hour}))
	assert.Equal(t, 1, keepers())
	stop()
	stop()
	assert.Zero(t, keepers())
}

func TestTimerRunsOnTheClockOfItsOrigin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, onFake, onReal := time.Now(), new(Event), &Event{Remote: true}
		defer Here().AfterFunc(time.Hour, onFake.Set)()
		defer Outside.AfterFunc(time.Millisecond, onReal.Set)()
		require.NoError(t, For(onReal, Exits{}))
		assert.Zero(t, time.Since(began))
		require.NoError(t, For(onFake, Exits{}))
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

func TestExpiredDeadlineEndsAReadUntilItIsLifted(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	lift := Expire(ours.SetReadDeadline, time.Millisecond)
	_, err := ours.Read(make([]byte, 1))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
	lift()
	go func() { _, _ = theirs.Write([]byte{1}) }()
	_, err = ours.Read(make([]byte, 1))
	assert.NoError(t, err)
}

func TestContextWithTimeoutEndsAsTheStandardOneDoes(t *testing.T) {
	check := func(t *testing.T) {
		short, cancel := WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		long, cancel := WithTimeout(short, time.Hour)
		defer cancel()
		<-long.Done()
		deadline, _ := long.Deadline()
		assert.Less(t, time.Until(deadline), time.Minute)
		assert.Equal(t, context.DeadlineExceeded, long.Err())

		cancelled, cancel := WithTimeout(t.Context(), time.Hour)
		cancel()
		assert.Equal(t, context.Canceled, cancelled.Err())
	}
	check(t)
	synctest.Test(t, check)
}
