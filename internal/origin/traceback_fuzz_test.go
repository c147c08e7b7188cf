package origin

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzATracebackYieldsOnlyWhatItHolds(f *testing.F) {
	f.Add(string(debug.Stack()))
	f.Add("goroutine 7 [chan receive, 2 minutes, locked to thread]:\nm.(*T).f(...)\n\t/a b/c.go:3\n...9 frames elided...\ncreated by m.g in goroutine 1\n\tC:/m.go:9 +0x1d")
	f.Add("goroutine 8 gp=0xc0 m=nil [select labels:{\"a\": \"]\"}]:\n\tgoroutine running on other thread; stack unavailable\n")
	f.Fuzz(func(t *testing.T, text string) {
		g := parseGoroutine(text)
		assert.LessOrEqual(t, len(g.Stack), strings.Count(text, "\n\t"))
		assert.Contains(t, text, g.State)
		assert.NotContains(t, g.State, "\n")
		for _, frame := range append(g.Stack, g.Go) {
			assert.Contains(t, text, frame.Function)
			assert.NotContains(t, frame.File, "\n")
		}
	})
}
