//go:build !tenure_posix

package worker_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

var pinned = worker.Pin()

var processors = worker.Define("processors", func(*lifecycle.Scope, none) ([]int, error) {
	if runtime.NumCPU() != 1 {
		return nil, fmt.Errorf("it started with %d processors", runtime.NumCPU())
	}
	return sys.AllowedCPUs()
})

func assertMapped(t *testing.T, w *worker.Worker, name string, want bool) {
	t.Helper()
	assert.Equal(t, want, slices.ContainsFunc(testenv.Must(procfs.Mappings(w.Process().Pid())), func(m procfs.Mapping) bool { return strings.Contains(m.Path, name) }))
}

func TestIdleWorkerSleepsInTheKernel(t *testing.T) {
	_, w := started(t)
	testenv.Must(add.Call(t.Context(), w, 1))
	testenv.Until(t, "every thread sleeps", func() bool {
		dir := fmt.Sprintf("/proc/%d/task/", w.Process().Pid())
		return !slices.ContainsFunc(testenv.Must(os.ReadDir(dir)), func(e fs.DirEntry) bool {
			return !bytes.Contains(testenv.Must(os.ReadFile(dir+e.Name()+"/stat")), []byte(") S "))
		})
	})
	assert.Equal(t, 2, testenv.Must(add.Call(t.Context(), w, 1)))
}

func TestPinnedWorkersTakeTheProcessorsInTurnAndTheOwnerKeepsAll(t *testing.T) {
	allowed := testenv.Must(sys.AllowedCPUs())
	s, team := startedTeam(t, 3, worker.Pin())
	require.NoError(t, team.Worker(1).Restart())
	for i := range team.Len() {
		assert.Equal(t, []int{allowed[i%len(allowed)]}, testenv.Must(processors.Call(t.Context(), team.Worker(i), none{})))
	}
	last := allowed[len(allowed)-1:]
	assert.Equal(t, last, testenv.Must(processors.Call(t.Context(), testenv.Must(worker.Start(s, worker.Pin(last...))), none{})))
	assert.NoError(t, second(keepStep.Call(t.Context(), team, testenv.Must(shm.NewArray[int](s, shm.Shape{3})))))

	require.NoError(t, procfs.EachThread(os.Getpid(), func(tid int, _ string) {
		var set unix.CPUSet
		if unix.SchedGetaffinity(tid, &set) == nil { // The thread may have ended.
			assert.Equal(t, len(allowed), set.Count())
		}
	}))
}

func TestPinToAProcessorThatIsNotAllowedIsAnError(t *testing.T) {
	s, _ := started(t)
	assert.ErrorContains(t, second(worker.Start(s, worker.Pin(-1))), "not run on processor -1")
	assert.ErrorContains(t, second(worker.StartTeam(s, 2, worker.Pin(1<<20))), "give Pin some of")
}
