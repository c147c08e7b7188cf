// In a 32-bit program no chunk moves.

//go:build amd64 || arm64

package arena_test

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/quarantine"
)

func TestGuardFreesTheAddressesOfAChunkWithItsLastPart(t *testing.T) {
	reserved := func() (bytes uintptr) {
		const memFree = 0x10000
		var info windows.MemoryBasicInformation
		for at := uintptr(0); windows.VirtualQuery(at, &info, unsafe.Sizeof(info)) == nil; at += info.RegionSize {
			if info.State != memFree {
				bytes += info.RegionSize
			}
		}
		return bytes
	}
	const chunk = 32 << 20
	_, a := guarded(t)
	bytesIn(a, chunk)
	require.NoError(t, a.Reset())
	before := reserved()
	for range 100 { // Each leaves the parts of a chunk behind.
		bytesIn(a, page)
		m := a.Mark()
		bytesIn(a, 2*page)
		require.NoError(t, a.Rewind(m))
	}
	require.Greater(t, reserved(), before+50*chunk)
	require.NoError(t, a.Close())
	quarantine.Empty()
	assert.Less(t, reserved(), before+10*chunk)
}
