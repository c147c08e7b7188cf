//go:build !tenure_posix

package dirwatch_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/leakcheck/dirwatch"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func watch(t *testing.T, dir string) *dirwatch.Watch {
	w := testenv.Must(dirwatch.Begin(dir))
	t.Cleanup(w.End)
	return w
}

func touch(path string) { testenv.Check(os.WriteFile(path, nil, 0o600)) }

func newPaths(w *dirwatch.Watch) (paths []string) {
	for _, f := range testenv.Must(w.New()) {
		paths = append(paths, f.Path)
	}
	return paths
}

func TestEachWatchSeesOnlyItsOwnDirectoryAndTime(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	one, other := t.TempDir(), t.TempDir()
	touch(other + "/first")
	outer, beside := watch(t, one), watch(t, other)
	touch(one + "/first")
	inner := watch(t, one)
	touch(one + "/draft")
	require.NoError(t, os.Rename(one+"/draft", one+"/second"))
	assert.Equal(t, []string{one + "/second"}, newPaths(inner))
	assert.Equal(t, []string{one + "/first", one + "/second"}, newPaths(outer))
	assert.Empty(t, newPaths(beside))
}

func TestWatchesOfManyDirectoriesInTurnKeepNoMoreDescriptors(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var counts []int
	for range 10 {
		testenv.Must(dirwatch.Begin(t.TempDir())).End()
		counts = append(counts, len(testenv.Must(os.ReadDir("/proc/self/fd"))))
	}
	assert.Equal(t, counts[0], counts[9])
}

func TestLostEventsAreAdmitted(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	dir := t.TempDir()
	w := watch(t, dir)
	touch(dir + "/file")
	text, _ := os.ReadFile("/proc/sys/fs/fanotify/max_queued_events")
	room, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if testenv.Must(w.New())[0].Doubt != nil || room == 0 || room > 1<<16 {
		t.Skip("fanotify is refused here, or its queue is too long to fill")
	}
	for i := range room + 1 {
		name := dir + "/" + strconv.Itoa(i)
		testenv.Check(unix.Link(dir+"/file", name))
		testenv.Check(unix.Unlink(name))
	}
	_, err := w.New()
	assert.ErrorContains(t, err, "too many names")
	assert.Empty(t, newPaths(watch(t, dir)), "a later watch is not affected")
}
