//go:build (amd64 || arm64) && gc && !purego

package goroutine

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLineageIsReadWithoutATraceback(t *testing.T) {
	require.True(t, lineageWords().found)
	self, creator := lineageFromTraceback()
	fastSelf, fastCreator := Lineage()
	assert.Equal(t, []uint64{self, creator}, []uint64{fastSelf, fastCreator})
}

//go:noinline
func bothStacks(depth int) (fast, slow []uintptr, ok bool) {
	if depth > 0 {
		return bothStacks(depth - 1)
	}
	fast, slow = make([]uintptr, 64), make([]uintptr, 64)
	n, ok := ReturnAddresses(fast)
	return fast[:n], slow[:runtime.Callers(2, slow)], ok
}

func TestFramePointersLeadToEveryCaller(t *testing.T) {
	fast, slow, ok := bothStacks(10)
	require.True(t, ok)
	assert.Subset(t, fast, slow)

	fast, _, ok = bothStacks(100)
	assert.True(t, ok)
	assert.Len(t, fast, 64)
}
