//go:build !tenure_posix

package leakcheck_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func makeSegment() int {
	return testenv.Must(unix.SysvShmGet(unix.IPC_PRIVATE, 1<<20, unix.IPC_CREAT|0o600))
}

func removeSegment(id int) { testenv.Must(unix.SysvShmCtl(id, unix.IPC_RMID, nil)) }

func TestSegmentIsALeakUntilItIsRemoved(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	var id int
	text := verdict(func() { id = makeSegment() })
	defer removeSegment(id)
	assert.Contains(t, text, fmt.Sprintf("1 System V segment never removed, holding 1 MiB\n    id %d,", id))
	assert.Empty(t, verdict(func() {}), "a later test is not blamed")
	assert.Empty(t, verdict(func() { removeSegment(makeSegment()) }))
}

func TestAttachedSegmentIsReportedOnce(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	for removed, want := range map[bool]string{false: "1 System V segment never removed, holding 1 MiB", true: "1 mapping that no scope owns"} {
		var id int
		var mem []byte
		text := verdict(func() {
			id = makeSegment()
			mem = testenv.Must(unix.SysvShmAttach(id, 0, 0))
			if removed {
				removeSegment(id)
			}
		})
		removeSegment(id)
		require.NoError(t, unix.SysvShmDetach(mem))
		assert.Contains(t, text, "found 1 leak")
		assert.Contains(t, text, want)
	}
}

func init() { roles["make a segment"] = func([]string) { fmt.Print(makeSegment()) } }

func TestSegmentOfAnotherProcessIsNotOurs(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	var id int
	assert.Empty(t, verdict(func() { testenv.Must(fmt.Sscan(string(testenv.Must(testenv.Command("make a segment").Output())), &id)) }))
	removeSegment(id)
}

func TestSegmentThatACleanupRemovesIsLeftToTheCollector(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	<-testenv.Go(func() error { runtime.AddCleanup(new([64]byte), removeSegment, makeSegment()); return nil })
	report := check.Finish()
	assert.True(t, report.Clean(), report)
	assert.Contains(t, report.String(), "System V segment id")
}

func TestSegmentsThatPileUpAreGrowth(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	ids := make([]int, 0, 16)
	report := testenv.Must(lifecycle.CheckGrowth(func() { ids = append(ids, makeSegment()) }, lifecycle.Steps(16)))
	for _, id := range ids {
		removeSegment(id)
	}
	assert.Contains(t, report.String(), "each step adds 1 System V segment")
}
