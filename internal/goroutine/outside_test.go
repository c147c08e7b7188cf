package goroutine

import (
	"context"
	"runtime/pprof"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestGoOutsideLeavesTheBubbleAndKeepsTheLabel(t *testing.T) {
	bubbleEnded, found := make(chan struct{}), make(chan Bubble)
	synctest.Test(t, func(*testing.T) {
		pprof.Do(context.Background(), pprof.Labels("test", "outside"), func(context.Context) {
			label := CurrentLabel()
			GoOutside(func() {
				assert.Equal(t, label, CurrentLabel())
				if CurrentBubble() == 0 {
					<-bubbleEnded
				}
				go func() { found <- CurrentBubble() }()
			})
		})
	})
	close(bubbleEnded)
	assert.Zero(t, <-found)
}
