//go:build !tenure_posix

package leakhttp_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/leakhttp"
)

func TestMemoryPageFindsEachPart(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	const size, readWrite = 12 << 20, unix.PROT_READ | unix.PROT_WRITE
	fd := testenv.Must(unix.MemfdCreate("frames\x1b[2J", 0))
	require.NoError(t, unix.Ftruncate(fd, size))
	shared := testenv.Must(unix.Mmap(fd, 0, size, readWrite, unix.MAP_SHARED|unix.MAP_POPULATE))
	stack := testenv.Must(unix.Mmap(-1, 0, size, readWrite, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE))
	require.NoError(t, unix.Mprotect(stack[:unix.Getpagesize()], unix.PROT_NONE))
	inGo := slices.Repeat([]byte{1}, size)

	page := get(new(leakhttp.Handler), "/memory").Body.String()
	assert.Regexp(t, `^ *[\d.]+ MiB  resident \(RSS\)\n`, page)
	assert.Regexp(t, `12 MiB +shared memory\n +12 MiB +"/memfd:frames\\x1b\[2J"\n`, page)
	assert.Regexp(t, `\d\d+(\.\d)? MiB +stacks of threads\n`, page)
	assert.Regexp(t, `\d\d+(\.\d)? MiB +objects`, page)
	assert.Regexp(t, `mapped files\n.*leakhttp.test\n`, page)

	runtime.KeepAlive(inGo)
	require.NoError(t, unix.Munmap(shared))
	require.NoError(t, unix.Munmap(stack))
	require.NoError(t, unix.Close(fd))
}
