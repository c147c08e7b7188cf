//go:build linux || darwin || windows

package shm_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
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

// dieAtCall has this process killed as it comes to the system call of a number.
func dieAtCall(number string) {
	left := testenv.Must(strconv.Atoi(number))
	sys.Inject(func(string) error {
		if left--; left < 0 {
			fmt.Print("killed")
			_ = testenv.Must(os.FindProcess(os.Getpid())).Kill()
			select {}
		}
		return nil
	})
}

// diesAtCall runs a role that calls dieAtCall, and reports false if it finished first.
func diesAtCall(t *testing.T, number int, role, arg string) bool {
	out, err := testenv.Command(role, arg, strconv.Itoa(number)).CombinedOutput()
	if err != nil {
		require.Equal(t, "killed", string(out))
	}
	return err != nil
}

// saveAndDie is a role. It saves twos.
func saveAndDie(args []string) {
	a := filled(lifecycle.NewScope("saver"), 2)
	dieAtCall(args[1])
	testenv.Check(a.Save(args[0]))
}

func TestSaveLeavesTheOldFileOrTheNewWheneverItIsKilled(t *testing.T) {
	testenv.Native(t)
	s, path := checked(t), t.TempDir()+"/a.npy"
	require.NoError(t, filled(s, 1).Save(path))
	var values []int32
	for killed := true; killed; {
		killed = diesAtCall(t, len(values), "save and die", path)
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
	}, "fchmod", "SetNamedSecurityInfo")
}

func TestSaveRefusesWhatItWouldDamage(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	a := testenv.Must(shm.CreateFile[int32](s, dir+"/a.npy", nil))
	for name, want := range map[string]string{"a.npy": "the array's own file", ".": "name a regular file", "a.npz": "name of an archive"} {
		assert.ErrorContains(t, a.Save(dir+"/"+name), want)
	}
	assert.ErrorIs(t, a.Save(dir+"/missing/a.npy"), fs.ErrNotExist)
	require.NoError(t, a.Close())
	assert.ErrorIs(t, a.Save(dir+"/b.npy"), lifecycle.ErrClosed)
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
}

func TestSavesAndLoadsOfOnePathMayOverlap(t *testing.T) {
	s, path := checked(t), t.TempDir()+"/a.npy"
	a := filled(s, 1)
	require.NoError(t, a.Save(path))
	saves := func() (err error) {
		for range 10 {
			err = errors.Join(err, a.Save(path))
		}
		return err
	}
	first, second := testenv.Go(saves), testenv.Go(saves)
	for range 10 {
		assert.EqualValues(t, 1, savedValue(t, s, path))
	}
	require.NoError(t, errors.Join(testenv.Recv(t, first), testenv.Recv(t, second)))
}
