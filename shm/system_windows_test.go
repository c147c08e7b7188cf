package shm_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/shm"
)

func TestNameGoesWithAKilledCreatorAndItsMemoryStays(t *testing.T) {
	s, name := checked(t), uniqueName()
	owner, ask := converse(t, s, testenv.Command("creator", name))
	ask("")
	attached := testenv.Must(shm.OpenNamed[int](s, name, nil))
	require.NoError(t, owner.Signal(os.Kill))
	assert.Error(t, owner.Wait(t.Context()))
	testenv.Until(t, "the name has gone", func() bool { return !exists(name) })
	assert.Empty(t, testenv.Must(shm.StaleNames(name)))
	assert.Equal(t, []int{7}, attached.Data())
}

func TestNameThatWindowsWouldMisreadIsRefused(t *testing.T) {
	s := checked(t)
	for _, name := range []string{`Global\frames`, "\xff"} {
		assert.ErrorContains(t, second(shm.CreateNamed[int](s, name, nil)), "not a segment name on Windows")
	}
	name := uniqueName()
	event := testenv.Must(windows.CreateEvent(nil, 0, 0, windows.StringToUTF16Ptr(name)))
	assert.ErrorIs(t, second(shm.CreateNamed[int](s, name, nil)), fs.ErrExist)
	require.NoError(t, windows.CloseHandle(event))
}

func TestPassingADescriptorIsRefusedWithARemedy(t *testing.T) {
	s := checked(t)
	a := testenv.Must(shm.NewArray[int](s, nil))
	for _, err := range []error{second(a.File(s)), a.Send(new(net.UnixConn)), second(shm.Receive[int](s, new(net.UnixConn)))} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "CreateNamed")
	}
}

func TestAttachedFileIsAsWritableAsItsHandle(t *testing.T) {
	s, path := checked(t), t.TempDir()+"/raw"
	require.NoError(t, os.WriteFile(path, []byte{1, 2}, 0o600))
	for _, flag := range []int{os.O_RDONLY, os.O_RDWR} {
		f := testenv.Must(os.OpenFile(path, flag, 0))
		a := testenv.Must(shm.Attach[byte](s, f, shm.Shape{2}))
		require.NoError(t, f.Close())
		assert.Equal(t, []any{[]byte{1, 2}, flag == os.O_RDWR}, []any{a.Data(), a.Writable()})
	}
}

func TestSaveOverAnOpenFileFailsAndLeavesItWhole(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	path := dir + "/a.npy"
	require.NoError(t, filled(s, 1).Save(path))
	f := testenv.Must(os.Open(path))
	assert.ErrorContains(t, filled(s, 2).Save(path), "close it everywhere")
	require.NoError(t, f.Close())
	assert.EqualValues(t, 1, savedValue(t, s, path))
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
}
