//go:build linux || darwin

package mmap_test

import (
	"math"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func TestCreateReservesUnlessSparse(t *testing.T) {
	s, path, _ := sample(t)
	allocated := func(name string, opts ...mmap.Option) int64 {
		m := testenv.Must(mmap.Create(s, path+name, 1<<20, opts...))
		assert.Len(t, m.Bytes(), 1<<20)
		return testenv.Must(os.Stat(path+name)).Sys().(*syscall.Stat_t).Blocks * 512
	}
	assert.GreaterOrEqual(t, allocated(".full"), int64(1<<20))
	assert.Less(t, allocated(".sparse", mmap.Sparse()), int64(1<<20))
	const size = min(1<<36, math.MaxInt/2)
	vast := testenv.Must(mmap.Anonymous(s, size, mmap.Sparse()))
	testenv.Must(vast.WriteAt([]byte{1}, size/2))
}

func TestTruncatedFileGivesErrFault(t *testing.T) {
	testenv.Native(t) // the emulator loses the address of a bus error
	s, path, _ := sample(t)
	m := testenv.Must(mmap.Open(s, path, mmap.Writable()))
	require.NoError(t, os.Truncate(path, 10))
	_, readErr := m.ReadAt(make([]byte, 8), 2*page)
	_, writeErr := m.WriteAt(make([]byte, 8), 2*page)
	for _, err := range []error{readErr, writeErr, m.Use(func(b []byte) error { b[page]++; return nil })} {
		assert.ErrorIs(t, err, mmap.ErrFault)
		assert.ErrorContains(t, err, path)
	}
}

func TestGrowthOfAFileKeepsAddresses(t *testing.T) {
	s, path, content := sample(t)
	f := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	file := testenv.Must(mmap.Map(s, f, mmap.Writable(), mmap.Range(5, 10), mmap.Growable(1<<20)))
	require.NoError(t, f.Close())
	reader := testenv.Must(mmap.Open(s, path, mmap.Growable(1<<20)))
	assert.ErrorContains(t, reader.Grow(9*page), "cannot extend")

	for _, m := range []*mmap.Mapping{file, testenv.Must(mmap.Create(s, path+".new", 1, mmap.Growable(1<<20)))} {
		checkGrowth(t, m)
	}
	require.NoError(t, reader.Grow(9*page+5))
	assert.Equal(t, content, reader.Bytes()[:len(content)])
	assert.EqualValues(t, 7, reader.Bytes()[9*page+4])
}

func TestFailedGrowthChangesNothing(t *testing.T) {
	root, path, content := sample(t)
	s := root.Child("s", lifecycle.Limit(lifecycle.Usage{FileBytes: 20 * page}))
	m := testenv.Must(mmap.Open(s, path, mmap.Writable(), mmap.Growable(1<<30)))
	usage := s.Usage()
	assert.ErrorIs(t, m.Grow(21*page), lifecycle.ErrLimit)
	for _, failing := range []string{"mprotect", "fstat", "fstatfs", reserveCall} {
		restore := sys.Inject(func(op string) error { return map[string]error{failing: syscall.ENOSPC}[op] })
		assert.ErrorIs(t, m.Grow(10*page), syscall.ENOSPC)
		restore()
		assert.Equal(t, content, m.Bytes())
		assert.Equal(t, content, read(path))
		assert.Equal(t, usage, s.Usage())
	}
}

func TestFileSystemThatCannotReserveIsFilledInstead(t *testing.T) {
	s, path, _ := sample(t)
	defer sys.Inject(func(op string) error { return map[string]error{reserveCall: syscall.EOPNOTSUPP}[op] })()
	testenv.Must(mmap.Create(s, path+".nfs", 3<<20+1))
	assert.Equal(t, make([]byte, 3<<20+1), read(path+".nfs"))
}

func TestFileThatCannotBeMappedAsAskedIsRefused(t *testing.T) {
	s, path, _ := sample(t)
	require.NoError(t, unix.Mkfifo(path+".fifo", 0o600))
	assert.ErrorContains(t, second(mmap.Open(s, path+".fifo")), "not a regular file")
	assert.ErrorContains(t, second(mmap.Open(s, path+".missing")), "missing: open: no such file")
	assert.ErrorContains(t, second(mmap.Create(s, path+".new", 2, mmap.Growable(1))), "given to Growable")
	assert.NoFileExists(t, path+".new")
}
