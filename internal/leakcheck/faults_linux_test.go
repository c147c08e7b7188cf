//go:build !tenure_posix

package leakcheck_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// The checker opens files past the seam, so this fails each of those in turn with a real limit.
func TestAShortageOfDescriptorsHidesNoLeakAndLeavesNothing(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	for spare := range 4 {
		outer := lifecycle.StartCheck()
		files := useUpDescriptors(t)
		for _, f := range files[:spare] {
			require.NoError(t, f.Close())
		}
		var undo []func() error
		leak := func() { undo = append(undo, mapFile(-1, syscall.MAP_SHARED|syscall.MAP_ANON)) }
		const foundOrSaid = "1 mapping that no scope owns|mappings were not checked"
		assert.Regexp(t, foundOrSaid, impatiently(leak, alsoTempFiles).String(), spare)
		assert.Regexp(t, foundOrSaid, testenv.Must(lifecycle.CheckGrowth(leak, lifecycle.Steps(8))).String(), spare)
		watched := testenv.Must(lifecycle.Watch(t.Context(), time.Nanosecond)).String()
		if spare == 0 {
			assert.Contains(t, watched, "mappings were not checked")
		}
		for _, f := range files[spare:] {
			undo = append(undo, f.Close)
		}
		for _, release := range undo {
			require.NoError(t, release())
		}
		assert.Empty(t, outer.Finish().Leaks, spare)
	}
}

func TestACheckDoesWithoutEachCallThatFails(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	testenv.FailEveryCall(t, func(*lifecycle.Scope) error {
		assert.Empty(t, impatiently(func() {}, alsoTempFiles).Leaks)
		return nil
	}, nil, "fanotify_mark", "fstat")
}
