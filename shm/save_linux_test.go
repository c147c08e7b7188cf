package shm_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func filled(s *lifecycle.Scope, v int32) *shm.Array[int32] {
	a := testenv.Must(shm.NewArray[int32](s, shm.Shape{30, 100}))
	copy(a.Data(), slices.Repeat([]int32{v}, 3000))
	return a
}

// savedValue returns the value that every element of a file has.
func savedValue(t *testing.T, s *lifecycle.Scope, path string) int32 {
	a := testenv.Must(shm.Load[int32](s, path))
	defer a.Close()
	require.Equal(t, slices.Repeat(a.Data()[:1], 3000), a.Data())
	return a.Data()[0]
}

// saveAndDie is a role. It saves twos, and is killed as it comes to the system call of that number.
func saveAndDie(args []string) {
	a, left := filled(lifecycle.NewScope("saver"), 2), testenv.Must(strconv.Atoi(args[1]))
	sys.Inject(func(string) error {
		if left--; left < 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return nil
	})
	testenv.Check(a.Save(args[0]))
}

func TestSaveLeavesTheOldFileOrTheNewWheneverItIsKilled(t *testing.T) {
	testenv.Native(t)
	s, path := checked(t), t.TempDir()+"/a.npy"
	require.NoError(t, filled(s, 1).Save(path))
	var values []int32
	for err := io.EOF; err != nil; {
		if err = testenv.Command("save and die", path, fmt.Sprint(len(values))).Run(); err != nil {
			require.ErrorContains(t, err, "killed")
		}
		values = append(values, savedValue(t, s, path))
	}
	assert.Equal(t, []int32{1, 2}, slices.Compact(values))
}

func TestSaveThatFailsLeavesOneWholeFile(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	s, dir := checked(t), t.TempDir()
	a := filled(s, 2)
	require.NoError(t, filled(s, 1).Save(dir+"/a.npy"))
	testenv.FailEveryCall(t, func(*lifecycle.Scope) error { return a.Save(dir + "/a.npy") }, func(worked bool) {
		if v := savedValue(t, s, dir+"/a.npy"); worked {
			assert.EqualValues(t, 2, v)
		}
		assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
	}, "fchmod")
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
	for name, want := range map[string]string{"loop": "too many levels", "fifo": "name a regular file", "deep": "name a regular file", "a.npz": "name of an archive", "missing/a.npy": "no such file"} {
		assert.ErrorContains(t, mapped.Save(dir+"/"+name), want)
	}
	require.NoError(t, mapped.Close())
	assert.ErrorIs(t, mapped.Save(path), lifecycle.ErrClosed)
}
