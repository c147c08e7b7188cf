//go:build darwin || (linux && tenure_posix)

package shm_test

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

const narrowsDescriptors = false

var socketKinds = []int{syscall.SOCK_STREAM}

func TestReadOnlyDescriptorOfAWritableArrayIsRefusedWithARemedy(t *testing.T) {
	s, name := checked(t), uniqueName()
	a := testenv.Must(shm.CreateNamed[int](s, name, nil))
	_, err := a.File(s, shm.ReadOnly())
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "give ReadOnly to Attach")
	assert.False(t, testenv.Must(shm.Attach[int](s, testenv.Must(a.File(s)), nil, shm.ReadOnly())).Writable())

	reader := testenv.Must(shm.OpenNamed[int](s, name, nil, shm.ReadOnly()))
	assert.False(t, testenv.Must(shm.Attach[int](s, testenv.Must(reader.File(s)), nil)).Writable())
}

func TestNameThatHasNoSizeYetIsNotFound(t *testing.T) {
	s, name := checked(t), uniqueName()
	var early error
	restore := sys.Inject(func(op string) error {
		if op == "ftruncate" {
			early = second(shm.OpenNamed[int](s, name, nil))
		}
		return nil
	})
	defer restore()
	testenv.Must(shm.CreateNamed[int](s, name, nil))
	assert.ErrorIs(t, early, fs.ErrNotExist)
}

func init() {
	roles["create and die"] = func(args []string) {
		dieAtCall(args[1])
		testenv.Check(testenv.Must(shm.CreateNamed[int](lifecycle.NewScope("child"), args[0], nil)).Close())
	}
}

func TestNameOfACreatorIsSweptWheneverThatIsKilled(t *testing.T) {
	testenv.Native(t)
	s, name := checked(t), uniqueName()
	for call, killed := 0, true; killed; call++ {
		killed = diesAtCall(t, call, "create and die", name)
		left := exists(name)
		assert.Equal(t, left, slices.Contains(testenv.Must(shm.StaleNames(name)), name), call)
		assert.Equal(t, left, slices.Contains(testenv.Must(shm.RemoveStale(name)), name), call)
		require.NoError(t, testenv.Must(shm.CreateNamed[int](s, name, nil)).Close(), call)
	}
}
