//go:build !tenure_posix

package shm_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

const (
	takesPagesBack, narrowsDescriptors, hasUnnamedFiles = true, true, true

	dupCall = "dup3"
)

var socketKinds = []int{syscall.SOCK_STREAM, syscall.SOCK_SEQPACKET}

// resident returns what the kernel has allocated for stores.
func resident(*shm.Store) (bytes int64) {
	for _, d := range testenv.Must(procfs.Descriptors()) {
		if strings.Contains(d.Target, "tenure:store") {
			bytes += testenv.Must(os.Stat(fmt.Sprint("/proc/self/fd/", d.FD))).Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return bytes
}

func TestThousandArraysTakeOneDescriptor(t *testing.T) {
	s := checked(t)
	fds, maps := testenv.Must(procfs.CountDescriptors(procfs.Self)), len(testenv.Must(procfs.Mappings(procfs.Self)))
	st := testenv.Must(shm.NewStore(s, 1<<30))
	elsewhere := s.Child("elsewhere")
	for range 1000 {
		testenv.Must(shm.NewArray[float64](elsewhere, shm.Shape{100, 100}, shm.In(st))).Data()[9999] = 1
	}
	assert.Equal(t, fds+1, testenv.Must(procfs.CountDescriptors(procfs.Self)))
	assert.Len(t, testenv.Must(procfs.Mappings(procfs.Self)), maps+1)
	assert.Equal(t, lifecycle.Usage{Resources: 1001, FDs: 1, Mappings: 1, Bytes: resident(st)}, s.Usage())
}

func TestKeptPagesGiveWayToALimit(t *testing.T) {
	s := checked(t).Child("s", lifecycle.Limit(lifecycle.Usage{Bytes: int64(5 * page)}))
	st := testenv.Must(shm.NewStore(s, 1<<30))
	first := testenv.Must(pages(s, st, 2))
	testenv.Must(pages(s, st, 1))
	require.NoError(t, first.Close())
	testenv.Must(pages(s, st, 4))
	assert.ErrorIs(t, second(pages(s, st, 1)), lifecycle.ErrLimit)
}

func TestRefusalLeavesNoPatchworkForTheNextToWalk(t *testing.T) {
	s := checked(t).Child("s", lifecycle.Limit(lifecycle.Usage{Bytes: int64(4 * page)}))
	st := testenv.Must(shm.NewStore(s, 1<<30))
	require.NoError(t, testenv.Must(pages(s, st, 2)).Close())
	assert.ErrorIs(t, second(pages(s, st, 5)), lifecycle.ErrLimit)
	assert.Equal(t, []int64{0, 0, 0}, []int64{st.Stats().Idle, resident(st), s.Usage().Bytes})
}

func TestCreatorSparesANameThatNowMeansAnother(t *testing.T) {
	s, name := checked(t), uniqueName()
	first := testenv.Must(shm.CreateNamed[int](s, name, nil))
	require.NoError(t, os.Remove("/dev/shm/"+name))
	testenv.Must(shm.CreateNamed[int](s, name, nil))
	require.NoError(t, first.Close())
	assert.FileExists(t, "/dev/shm/"+name)
}

func TestFullDevShmIsAnErrorAtCreation(t *testing.T) {
	if !testenv.Alone(t, testenv.OwnMounts) {
		return
	}
	testenv.Tmpfs(t, "/dev/shm", "1m")
	s := checked(t)
	testenv.Must(shm.CreateNamed[byte](s, "first", shm.Shape{3 << 18}))
	_, err := shm.CreateNamed[byte](s, "second", shm.Shape{3 << 18})
	assert.ErrorIs(t, err, syscall.ENOSPC)
	assert.ErrorContains(t, err, "first (768 KiB)")
	assert.Len(t, testenv.Must(os.ReadDir("/dev/shm")), 1)
}

func TestNameMustHaveTheSizeOfTheShapeToTheByte(t *testing.T) {
	s, name := checked(t), uniqueName()
	testenv.Must(shm.CreateNamed[float64](s, name, shm.Shape{2}))
	assert.ErrorContains(t, second(shm.OpenNamed[float64](s, name, shm.Shape{1})), "has 16 bytes")
}

func TestThousandsOfArraysTakeBoundedMappings(t *testing.T) {
	const arrays = 10_000
	s, st := guardedStore(t, arrays)
	before := testenv.Must(procfs.CountMappings(procfs.Self))
	require.NoError(t, testenv.Must(pages(s, st, arrays)).Close()) // So each of the others would like a mapping.
	var last *shm.Array[byte]
	for range arrays {
		last = testenv.Must(pages(s, st, 1))
	}
	assert.Less(t, testenv.Must(procfs.CountMappings(procfs.Self)), before+5000)
	stale := last.Data()
	stale[0] = 1
	require.NoError(t, last.Close())
	assert.True(t, testenv.Faults(&stale[0]))
}
