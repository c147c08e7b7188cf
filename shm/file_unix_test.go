//go:build linux || darwin

package shm_test

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

func TestSparseArrayMayBeLargerThanTheMachine(t *testing.T) {
	testenv.Native(t) // the emulator wants memory for all of it
	const size = min(1<<36, math.MaxInt/2)
	assert.NoError(t, testenv.Must(shm.NewArray[byte](checked(t), shm.Shape{size}, shm.Sparse())).Set(1, size/2))
}

func TestTruncatedFileGivesErrFault(t *testing.T) {
	testenv.Native(t) // the emulator loses the address of a bus error
	s, path := checked(t), t.TempDir()+"/a.npy"
	a := testenv.Must(shm.CreateFile[int32](s, path, shm.Shape{100_000}))
	require.NoError(t, os.Truncate(path, 0))
	assert.ErrorIs(t, second(a.At(99_999)), mmap.ErrFault)
}

func TestSaveKeepsLinksAndPermissions(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	path := dir + "/deep/a.npy"
	require.NoError(t, errors.Join(os.MkdirAll(dir+"/deep/er", 0o700), os.Symlink("deep/er", dir+"/short"), os.Symlink("../a.npy", dir+"/short/latest")))
	require.NoError(t, errors.Join(filled(s, 1).Save(dir+"/short/latest"), os.Chmod(path, 0o640)))
	mapped := testenv.Must(shm.OpenFile[int32](s, path))
	assert.ErrorContains(t, mapped.Save(dir+"/short/latest"), "the array's own file")
	require.NoError(t, filled(s, 2).Save(dir+"/short/latest"))
	assert.Equal(t, []any{int32(2), fs.FileMode(0o640), int32(1)}, []any{savedValue(t, s, path), testenv.Must(os.Lstat(path)).Mode(), mapped.Data()[0]})

	require.NoError(t, errors.Join(os.Symlink("loop", dir+"/loop"), syscall.Mkfifo(dir+"/fifo", 0o600)))
	for name, want := range map[string]string{"loop": "too many levels", "fifo": "name a regular file"} {
		assert.ErrorContains(t, mapped.Save(dir+"/"+name), want)
	}
	assert.ErrorContains(t, second(shm.Load[int32](s, dir+"/fifo")), "a pipe")
}
