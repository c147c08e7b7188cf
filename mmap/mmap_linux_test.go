package mmap_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/mmap"
)

func TestFileThatIsMadeOnDemandIsRefused(t *testing.T) {
	s, _, _ := sample(t)
	for _, path := range []string{"/proc/self/status", "/proc/meminfo"} {
		assert.ErrorContains(t, second(mmap.Open(s, path)), "use os.ReadFile")
	}
}

func TestMappingForReadingHoldsNoDescriptor(t *testing.T) {
	s, path, _ := sample(t)
	before := len(testenv.Must(os.ReadDir("/proc/self/fd")))
	testenv.Must(mmap.Open(s, path, mmap.Prefault()))
	assert.Len(t, testenv.Must(os.ReadDir("/proc/self/fd")), before)
}

func TestRealShortages(t *testing.T) {
	if !testenv.Alone(t, testenv.OwnMounts) {
		return
	}
	s, path, _ := sample(t)
	small := t.TempDir()
	testenv.Tmpfs(t, small, "1m")
	_, err := mmap.Create(s, small+"/big", 2<<20)
	assert.ErrorIs(t, err, syscall.ENOSPC)
	assert.NoFileExists(t, small+"/big")
	sparse := testenv.Must(mmap.Create(s, small+"/sparse", 2<<20, mmap.Sparse()))
	_, err = sparse.WriteAt(make([]byte, 2<<20), 0)
	assert.ErrorIs(t, err, mmap.ErrFault)

	restore := testenv.Limit(unix.RLIMIT_NOFILE, 0)
	_, err = mmap.Open(s, path)
	restore()
	assert.ErrorIs(t, err, syscall.EMFILE)
	assert.ErrorContains(t, err, "ulimit -n")
	require.NoError(t, s.Close())
}
