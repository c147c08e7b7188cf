package gchold

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLastEndRestoresTheCollector(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(73))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 40))
	outer := Begin()
	Begin().End()
	assert.Equal(t, -1, debug.SetGCPercent(-1))
	assert.Less(t, debug.SetMemoryLimit(-1), int64(1<<40))
	outer.End()
	assert.Equal(t, 73, debug.SetGCPercent(73))
	assert.Equal(t, int64(1<<40), debug.SetMemoryLimit(-1))
}

func TestLimitFollowsTheLiveHeap(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer Begin().End()
	live := make([]byte, headroom+headroom/2)
	runtime.GC()
	follow()
	assert.GreaterOrEqual(t, debug.SetMemoryLimit(-1), int64(2*len(live)))
	runtime.KeepAlive(live)
}
