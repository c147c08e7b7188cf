package shm_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/shm"
)

// lacking makes the file system refuse unnamed files, and answer some calls with an error.
func lacking(calls map[string]error) (restore func()) {
	opens := 0
	return sys.Inject(func(op string) error {
		if op == "open" && hasUnnamedFiles {
			opens++
			return map[int]error{1: syscall.EOPNOTSUPP}[opens]
		}
		return calls[op]
	})
}

func TestFileSystemsThatLackSomeCalls(t *testing.T) {
	s := checked(t)
	for name, calls := range map[string]map[string]error{
		"FUSE":          nil,
		"NFS":           {"renameat2": syscall.EINVAL},
		"FAT over FUSE": {"renameat2": syscall.EINVAL, "link": syscall.EPERM},
		"s3fs":          {"renameat2": syscall.EINVAL, "link": syscall.EOPNOTSUPP},
		"rclone":        {"renameat2": syscall.ENOSYS, "link": syscall.ENOSYS},
	} {
		dir := t.TempDir()
		restore := lacking(calls)
		a, err := shm.CreateFile[int](s, dir+"/a.npy", nil)
		restore()
		require.NoError(t, err, name)
		require.NoError(t, a.Set(7))
		restore = lacking(calls)
		err = a.Save(dir + "/b.npy")
		restore()
		require.NoError(t, err, name)

		assert.Len(t, testenv.Must(os.ReadDir(dir)), 2, name)
		assert.Equal(t, []int{7, 7}, append(testenv.Must(shm.Load[int](s, dir+"/a.npy")).Data(), testenv.Must(shm.Load[int](s, dir+"/b.npy")).Data()...), name)
		assert.NotContains(t, string(testenv.Must(os.ReadFile("/proc/self/maps"))), dir+"/.tenure", name)
	}
	for _, calls := range []map[string]error{
		{"renameat2": syscall.EIO},
		{"renameat2": syscall.EINVAL, "link": syscall.EIO},
		{"renameat2": syscall.EINVAL, dupCall: syscall.EIO},
		{"renameat2": syscall.EINVAL, "link": syscall.ENOSYS, "rename": syscall.EIO},
	} {
		dir := t.TempDir()
		restore := lacking(calls)
		_, err := shm.CreateFile[int](s, dir+"/a.npy", nil)
		restore()
		assert.ErrorIs(t, err, syscall.EIO)
		assert.Empty(t, testenv.Must(os.ReadDir(dir)))
	}
}
