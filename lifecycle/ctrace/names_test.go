//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
)

func TestNamesAndSegmentsThatCMakesHaveTheirStacksWithOrWithoutFanotify(t *testing.T) {
	library := load(t, "names.c")
	for _, refusal := range []error{nil, syscall.EPERM} {
		restore := sys.Inject(func(op string) error { return map[string]error{"fanotify_mark": refusal}[op] })
		t.Cleanup(restore)
		for thing, want := range map[string]struct {
			kind lifecycle.LeakKind
			call string
		}{
			"memory":    {lifecycle.LeakSharedName, "shm_open"},
			"semaphore": {lifecycle.LeakSharedName, "sem_open"},
			"segment":   {lifecycle.LeakSegment, "shmget"},
		} {
			check := lifecycle.StartCheck(lifecycle.Patience(0))
			failed := library.Call("make_"+thing, 0)
			report := check.Finish()
			require.Zero(t, failed|library.Call("remove_"+thing, 0))
			require.Len(t, report.Leaks, 1, report)
			assert.Equal(t, want.kind, report.Leaks[0].Kind)
			assert.Equal(t, want.call+" < make_"+thing+" < C.call", functions(report.Leaks[0]))
		}
	}
}
