package goroutine

import (
	"context"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// Each of these fails when something that the package relies on changes in Go.

func elsewhere(fn func()) {
	done := make(chan struct{})
	go func() { defer close(done); fn() }()
	<-done
}

func TestGoroutinesDifferAndKeepTheirID(t *testing.T) {
	id := Current()
	elsewhere(func() { assert.NotEqual(t, id, Current()) })
	assert.NotZero(t, id)
	assert.Equal(t, id, Current())
}

func TestLineageNamesTheCreator(t *testing.T) {
	for _, lineage := range []func() (uint64, uint64){Lineage, lineageFromTraceback} {
		parent, _ := lineage()
		assert.NotZero(t, parent)
		elsewhere(func() {
			self, creator := lineage()
			assert.Equal(t, parent, creator)
			assert.NotContains(t, []uint64{0, parent}, self)
		})
	}
}

func TestLabelIsInheritedAndCanBeRestored(t *testing.T) {
	assert.Zero(t, CurrentLabel())
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("k", "v")))
	label := CurrentLabel()
	assert.NotZero(t, label)
	elsewhere(func() { assert.Equal(t, label, CurrentLabel()) })
	SetLabel(nil)
	assert.Zero(t, CurrentLabel())
}

func TestBubblesAreToldApartAndDoNotFakeTheClock(t *testing.T) {
	seen := map[Bubble]bool{CurrentBubble(): true}
	assert.True(t, seen[0])
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			bubble, began := CurrentBubble(), Now()
			assert.False(t, seen[bubble])
			seen[bubble] = true
			elsewhere(func() { assert.Equal(t, bubble, CurrentBubble()) })
			time.Sleep(24 * time.Hour)
			assert.Less(t, Now()-began, 24*time.Hour)
		})
	}
}
