//go:build sites

package sites

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
)

func TestNumPySeesWritesOnFUSE(t *testing.T) {
	behind, dir := t.TempDir(), t.TempDir()
	s := checked(t)
	require.NoError(t, os.WriteFile(behind+"/mounted", nil, 0o600))
	testenv.Must(proc.Start(s, exec.Command("bindfs", "-f", behind, dir)))
	testenv.Until(t, "it is mounted", func() bool { return os.Remove(dir+"/mounted") == nil })
	testenv.Must(s.Defer("mount", func() error { return syscall.Unmount(dir, 0) }))
	numpy := func(name string) string {
		return output(t, testenv.Python(t, "import sys, numpy; print(numpy.load(sys.argv[1], mmap_mode='r')[5])", dir+"/"+name))
	}

	a := testenv.Must(shm.CreateFile[int32](s, dir+"/live.npy", shm.Shape{10_000}))
	for v, want := range []string{"0", "1", "2"} {
		require.NoError(t, errors.Join(a.Set(int32(v), 5), a.Save(dir+"/saved.npy")))
		assert.Equal(t, []string{want, want}, []string{numpy("live.npy"), numpy("saved.npy")})
	}
	_, err := shm.CreateFile[int32](s, dir+"/live.npy", nil)
	assert.ErrorIs(t, err, os.ErrExist)
	assert.Equal(t, "live.npy\nsaved.npy", output(t, exec.Command("ls", "-A", behind)))
	assert.NotContains(t, string(testenv.Must(os.ReadFile("/proc/self/maps"))), "hidden")
}
