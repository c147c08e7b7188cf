package wait

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/goroutine"
)

func TestOriginLeadsOutOfABubbleUntilItsOwnerCloses(t *testing.T) {
	var owner Event
	o := NewOrigin(&owner)
	defer owner.Set()
	var made chan struct{}
	synctest.Test(t, func(t *testing.T) {
		assert.Nil(t, NewOrigin(&owner))
		assert.Equal(t, io.EOF, o.Do(func() error {
			assert.Zero(t, goroutine.CurrentBubble())
			return io.EOF
		}))
		assert.PanicsWithValue(t, "boom", func() { _ = o.Do(func() error { panic("boom") }) })
		made = o.MakeChan()
		owner.Set()
		assert.Equal(t, io.EOF, o.Do(func() error { return io.EOF }))
	})
	close(made) // This is fatal for a bubble's channel.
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
