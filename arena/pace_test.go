//go:build linux || darwin || windows

package arena

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func TestPaceGivesCreditAndThenAMoveNowAndAgain(t *testing.T) {
	var p pace
	allowedAt := func(now time.Duration, lostPages int) (moves int) {
		for range 1000 {
			if p.allows(now, lostPages) {
				moves++
			}
		}
		return moves
	}
	assert.Equal(t, 256, allowedAt(0, 0))
	assert.Equal(t, 1, allowedAt(200*time.Microsecond, 0))
	assert.Equal(t, 4, allowedAt(time.Millisecond, 0))
	assert.Equal(t, 256, allowedAt(time.Second, 0), "the loop has slowed down")

	assert.Equal(t, 2, allowedAt(time.Minute, freePages+100<<20/sys.PageSize))
	assert.Equal(t, 254, allowedAt(time.Minute, freePages), "small moves do not wait for the pages of large ones")
}

func TestResetIsGuardedWhenThePaceAllows(t *testing.T) {
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	a := testenv.Must(New(lifecycle.NewTestScope(t)))
	staleByte := func() *byte {
		b := &testenv.Must(Slice[byte](a, 64))[0]
		*b = 7
		require.NoError(t, a.Reset())
		return b
	}
	for range 256 {
		require.True(t, testenv.Faults(staleByte()))
	}
	a.pace.movesPaidAt = goroutine.Now() + time.Hour // No real loop is sure to be hot on a busy machine.
	assert.Zero(t, *staleByte())
	a.pace.movesPaidAt = goroutine.Now()
	assert.True(t, testenv.Faults(staleByte()))
}
