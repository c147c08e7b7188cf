package leakcheck

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/tracing"
)

func TestACheckPausesTheProfileUnlessEveryLineIsWanted(t *testing.T) {
	defer heapdump.ProfileEveryAllocation()()
	for setting, rate := range map[string]int{"": 0, tracing.Lines: 1} {
		t.Setenv("TENURE_TRACE", setting)
		resume := new(Check).pauseProfile()
		assert.Equal(t, rate, runtime.MemProfileRate, setting)
		resume()
		assert.Equal(t, 1, runtime.MemProfileRate)
	}
}
