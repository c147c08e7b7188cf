//go:build !tenure_posix

package shortage

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

// These tests are of what the library does with /proc, which the POSIX back end does not read.

func TestGuardLeavesAShortAddressSpaceToTheProgram(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	const left = 512 << 20
	s := lifecycle.NewTestScope(t)
	work := reuser(t, s, 16<<20, 8)
	spareThreads(8)
	spareHeap()
	used := func() int64 { return testenv.Must(procfs.StatusOf(procfs.Self)).AddressSpace }
	defer testenv.Limit(unix.RLIMIT_AS, uint64(used()+left))()
	for range 4 {
		work()
	}
	// This mapping is not the library's, so nothing is evicted for it.
	require.NoError(t, unix.Munmap(testenv.Must(unix.Mmap(-1, 0, left/2, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON))))
	testenv.Must(mmap.Anonymous(s, left/2, mmap.Sparse()))
}

func TestWithoutProc(t *testing.T) {
	if !testenv.Alone(t, testenv.OwnMounts) {
		return
	}
	lifecycle.AssertNoLeaks(t)
	dir := t.TempDir()
	testenv.Tmpfs(t, "/proc", "4k")
	for name, construct := range everything(dir) {
		if err := attempt(t, dir, construct, unlimited); name == "worker.Start" {
			assert.ErrorContains(t, err, "mount /proc")
		} else {
			assert.NoError(t, err, name)
		}
	}
	assert.ErrorContains(t, proc.CanSupervise(), "/proc is not mounted")
	assert.Contains(t, lifecycle.StartCheck().Finish().String(), "note: unowned descriptors were not checked")
	assert.NoError(t, lifecycle.Run("s", func(s *lifecycle.Scope) error {
		assert.ErrorContains(t, second(testenv.Must(shm.NewArray[int](s, nil)).File(s)), "mount /proc")
		assert.Equal(t, proc.GroupOnly, testenv.Must(proc.Start(s, exec.Command("sleep", "1000"))).Guarantee())
		return nil
	}))
}

// That user can start this binary again only through /proc.
func TestUnprivilegedUser(t *testing.T) {
	if !testenv.Alone(t, asNobody) {
		return
	}
	lifecycle.AssertNoLeaks(t)
	s, dir := lifecycle.NewTestScope(t), t.TempDir()
	require.NoError(t, proc.CanSupervise())
	for name, construct := range everything(dir) {
		assert.NoError(t, attempt(t, dir, construct, unlimited), name)
	}

	path := dir + "/a.npy"
	require.NoError(t, errors.Join(second(shm.CreateFile[int](s, path, nil)), os.Chmod(path, 0o400)))
	assert.ErrorContains(t, second(shm.OpenFile[int](s, path)), "give the ReadOnly option")
	assert.NoError(t, second(shm.OpenFile[int](s, path, shm.ReadOnly())))
	assert.ErrorIs(t, second(mmap.Create(s, "/forbidden", 1)), fs.ErrPermission)
	defer testenv.Limit(unix.RLIMIT_MEMLOCK, 0)()
	assert.ErrorContains(t, testenv.Must(mmap.Anonymous(s, 1)).Lock(), "ulimit -l")
}
