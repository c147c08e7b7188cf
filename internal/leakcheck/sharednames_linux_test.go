//go:build !tenure_posix

package leakcheck_test

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

var lastSharedName atomic.Int64

// sharedPath returns an unused path in /dev/shm, and clears it when the test ends.
func sharedPath(t *testing.T) string {
	path := fmt.Sprintf("/dev/shm/leakcheck-%d-%d", os.Getpid(), lastSharedName.Add(1))
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(path)) })
	return path
}

// needFanotify skips a test where the kernel does not say who made a name.
func needFanotify(t *testing.T) {
	testenv.Native(t)
	fd, err := unix.FanotifyInit(unix.FAN_REPORT_DFID_NAME|unix.FAN_CLOEXEC, unix.O_RDONLY)
	if err != nil {
		t.Skip("fanotify is refused here: ", err)
	}
	require.NoError(t, unix.Close(fd))
}

func refuseFanotify(t *testing.T) {
	t.Cleanup(sys.Inject(func(op string) error {
		if op == "fanotify_mark" {
			return unix.EPERM
		}
		return nil
	}))
}

//go:noinline
func leaveFile(path string) { testenv.Check(os.WriteFile(path, make([]byte, 4096), 0o600)) }

func reportOf(body func(), opts ...lifecycle.CheckOption) lifecycle.Report {
	check := lifecycle.StartCheck(append(opts, lifecycle.Patience(0))...)
	body()
	return check.Finish()
}

func TestSharedNameIsFoundWithItsLine(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	needFanotify(t)
	path, other := sharedPath(t), sharedPath(t)
	text := verdict(func() { leaveFile(path) })
	assert.Contains(t, text, "1 shared memory name never removed, holding 4 KiB\n    "+path)
	assert.Contains(t, text, "leakcheck_test.leaveFile (")
	assert.Empty(t, verdict(func() { leaveFile(path) }), "writing to an older name is no leak")
	assert.Empty(t, verdict(func() { leaveFile(other); testenv.Check(os.Remove(other)) }))
	assert.Empty(t, verdict(func() { leaveFile(other) }, lifecycle.IgnoreFile("leakcheck-*")))
}

func TestSharedNameOfAnotherProgramIsNotOurs(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	needFanotify(t)
	theirs, reused := sharedPath(t), sharedPath(t)
	touch := func(path string) { testenv.Check(exec.Command("touch", path).Run()) }
	report := reportOf(func() { touch(theirs); testenv.Must(os.ReadFile(theirs)) })
	assert.NotContains(t, report.String(), theirs)
	assert.Empty(t, verdict(func() {
		leaveFile(reused)
		testenv.Check(os.Remove(reused))
		touch(reused)
	}))
}

func TestSharedNameIsOneEntryWithItsDescriptorAndMapping(t *testing.T) {
	for _, prepare := range []func(*testing.T){needFanotify, refuseFanotify} {
		t.Run("", func(t *testing.T) {
			lifecycle.AssertNoLeaks(t)
			testenv.Native(t)
			prepare(t)
			path := sharedPath(t)
			var fd int
			var unmap func() error
			text := verdict(func() {
				leaveFile(path)
				fd = testenv.Must(unix.Open(path, unix.O_CLOEXEC, 0))
				unmap = mapFile(fd, unix.MAP_SHARED)
			})
			require.NoError(t, unmap())
			require.NoError(t, unix.Close(fd))
			assert.Contains(t, text, "found 1 leak")
			assert.Contains(t, text, "1 shared memory name never removed, holding 4 KiB")
			assert.Contains(t, text, "with: descriptor "+path+", mapping "+path)
		})
	}
}

func TestSharedNameOfUnknownAuthorIsOnlyNoted(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	refuseFanotify(t)
	for range 20 { // Most of these fall within one tick of the directory's clock.
		path := sharedPath(t)
		report := reportOf(func() { leaveFile(path) })
		assert.True(t, report.Clean(), report)
		assert.Contains(t, report.String(), "may be another program's: the kernel would not say who made it")
	}
}

func TestNamedArrayIsReportedAsItsScope(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	name := sharedPath(t)[len("/dev/shm/"):]
	var s *lifecycle.Scope
	text := verdict(func() {
		s = forgetScope()
		testenv.Must(shm.CreateNamed[byte](s, name, shm.Shape{16}))
	})
	require.NoError(t, s.Close())
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "1 scope left open")
}

func TestMappingsOfOneSharedNameAreGrowth(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	path := sharedPath(t)
	undo := make([]func() error, 0, 64)
	report := testenv.Must(lifecycle.CheckGrowth(func() {
		leaveFile(path)
		fd := testenv.Must(unix.Open(path, unix.O_CLOEXEC, 0))
		undo = append(undo, mapFile(fd, unix.MAP_SHARED))
		testenv.Check(unix.Close(fd))
	}, lifecycle.Steps(64)))
	for _, unmap := range undo {
		require.NoError(t, unmap())
	}
	assert.Contains(t, report.String(), "each step adds 1 mapping")
}
