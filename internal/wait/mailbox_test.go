package wait

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAThreadThatSpinsInVainSoonSpinsSeldom(t *testing.T) {
	thread := NewThread()
	for range 20 * mostSkips {
		thread.runInARow(thread.newCall(func() error { return nil }))
		assert.False(t, thread.mailbox.isOpen())
	}
	assert.Equal(t, mostSkips, thread.mailbox.skips)
}
