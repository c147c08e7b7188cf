package mmap_test

import (
	"errors"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/mmap"
)

const (
	flushCall = "FlushFileBuffers"
	writerFDs = 1
)

func TestGrowableFileIsRefusedWithARemedy(t *testing.T) {
	s, path, content := sample(t)
	for _, err := range []error{second(mmap.Open(s, path, mmap.Writable(), mmap.Growable(1<<20))), second(mmap.Create(s, path+".new", 1, mmap.Growable(1<<20)))} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "at its full size with Sparse")
	}
	assert.Equal(t, content, read(path))
	assert.NoFileExists(t, path+".new")
}

func TestRangeOnEitherSideOfTheAllocationGranularity(t *testing.T) {
	const granularity = 64 << 10
	s, path, _ := sample(t)
	whole := testenv.Must(mmap.Create(s, path+".large", 3*granularity))
	for _, mode := range []tracing.Mode{tracing.Off, tracing.On} {
		testenv.Tracing(t, mode)
		for i, offset := range []int64{granularity - 1, granularity, granularity + page + 1} {
			whole.Bytes()[offset] = byte(i + 1)
			m := testenv.Must(mmap.Open(s, path+".large", mmap.Range(offset, granularity)))
			assert.Equal(t, whole.Bytes()[offset:][:granularity], m.Bytes())
			require.NoError(t, m.Close())
		}
	}
}

func TestClosedMappingLetsItsFileBeTruncated(t *testing.T) {
	s, path, _ := sample(t)
	testenv.Tracing(t, tracing.On) // The guard must keep only the addresses.
	require.NoError(t, testenv.Must(mmap.Open(s, path, mmap.Writable())).Close())
	assert.NoError(t, os.Truncate(path, 10))
}

func TestAddressesThatTheGuardLosesAreLeftToTheirNewOwner(t *testing.T) {
	s, path, _ := sample(t)
	testenv.Tracing(t, tracing.On)
	m := testenv.Must(mmap.Open(s, path))
	address := uintptr(unsafe.Pointer(&m.Bytes()[0]))
	takeErr := errors.New("the guard did not ask for the addresses")
	restore := sys.Inject(func(op string) error {
		if op == "VirtualAlloc (quarantine)" {
			_, takeErr = windows.VirtualAlloc(address, 1, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
		}
		return nil
	})
	err := m.Close()
	restore()
	require.NoError(t, err)
	if errors.Is(takeErr, windows.ERROR_INVALID_ADDRESS) {
		t.Skip("the runtime took the addresses first")
	}
	require.NoError(t, takeErr)
	assert.NoError(t, windows.VirtualFree(address, 0, windows.MEM_RELEASE))
}
