//go:build (amd64 || arm64) && !tenure_posix

package syshook_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/leakcheck/procmark"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// The tests of the command run these hooks as they ship. These stand in for the patched package
// syscall, to reach the cases that are hard to bring about there.

var inFinalizer bool

func TestMain(m *testing.M) {
	syshook.Install(syshook.Runtime{InFinalizer: func() bool { return inFinalizer }, Starter: func() (pcs [32]uintptr, n int) { return }, EachStarter: func(func(uint64, [32]uintptr, int)) {}})
	os.Exit(m.Run())
}

// hooked makes a system call, whose arguments are numbers, text or pointers.
func hooked(t *testing.T, trap int, arguments ...any) int {
	var args [6]uintptr
	var pointers [7]unsafe.Pointer
	for i, arg := range arguments {
		switch arg := arg.(type) {
		case int:
			args[i] = uintptr(arg)
			continue
		case string:
			pointers[i+1] = unsafe.Pointer(testenv.Must(unix.BytePtrFromString(arg)))
		case unsafe.Pointer:
			pointers[i+1] = arg
		}
		args[i] = uintptr(pointers[i+1])
	}
	before, after, p, q := syshook.Interest(trap)
	if before {
		syshook.Before(uintptr(trap), args[0], args[1])
	}
	result, _, errno := unix.Syscall6(uintptr(trap), args[0], args[1], args[2], args[3], args[4], args[5])
	require.Zero(t, errno, "system call %d", trap)
	if after {
		syshook.After(uintptr(trap), args, result, pointers[p], pointers[q])
	}
	escaped = pointers
	return int(result)
}

// escaped keeps arguments off the stack, which may move.
var escaped [7]unsafe.Pointer

func makerOf(fd int) syshook.Opening {
	d, _ := procfs.Identify(fd)
	return syshook.Descriptor(fd, d.File)
}

func TestADescriptorLosesItsMakerWithItsFile(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var ends [2]int32
	hooked(t, unix.SYS_PIPE2, unsafe.Pointer(&ends), 0)
	fd := hooked(t, unix.SYS_FCNTL, int(ends[0]), unix.F_DUPFD, 0)
	assert.True(t, makerOf(int(ends[1])).Known())
	assert.Greater(t, makerOf(fd).Stamp, makerOf(int(ends[0])).Stamp)

	null := testenv.Must(unix.Open(os.DevNull, 0, 0))
	require.NoError(t, unix.Dup3(null, fd, 0)) // This is what C would do, past the hooks.
	assert.False(t, makerOf(fd).Known())
	for _, fd := range []int{fd, null, int(ends[0]), int(ends[1])} {
		hooked(t, unix.SYS_CLOSE, fd)
	}
}

func TestWhatFinalizersCloseIsCountedInBoundedMemory(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	since := origin.Now()
	defer syshook.ClearForgotten()
	defer func() { inFinalizer = false }()
	for range syshook.MostFromOneStack + 5 {
		inFinalizer = false
		fd := hooked(t, unix.SYS_EVENTFD2, 0, 0)
		inFinalizer = true
		hooked(t, unix.SYS_CLOSE, fd)
		hooked(t, unix.SYS_CLOSE, hooked(t, unix.SYS_EVENTFD2, 0, 0)) // This one is the finalizer's own.
	}
	forgotten := syshook.ForgottenDescriptors(since)
	require.Len(t, forgotten, syshook.MostFromOneStack)
	assert.Equal(t, 6, forgotten[syshook.MostFromOneStack-1].Count)
	assert.Empty(t, syshook.ForgottenDescriptors(origin.Now()))
}

func TestANameKeepsItsFirstMakerUntilItIsRemoved(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	dir, elsewhere := t.TempDir(), t.TempDir()
	syshook.WatchDir(dir)
	at := testenv.Must(unix.Open(dir, unix.O_DIRECTORY, 0))
	defer hooked(t, unix.SYS_CLOSE, at)
	create := func(name string) origin.Stamp {
		fd := hooked(t, unix.SYS_OPENAT, at, name, unix.O_CREAT, 0o600)
		defer hooked(t, unix.SYS_CLOSE, fd)
		return makerOf(fd).Stamp
	}
	first := create("a")
	create(dir + "/a")
	hooked(t, unix.SYS_RENAMEAT, at, "a", unix.AT_FDCWD, dir+"/b")
	assert.Equal(t, first, syshook.Name(dir, "b").Stamp)
	assert.False(t, syshook.Name(dir, "a").Known())
	hooked(t, unix.SYS_UNLINKAT, at, "b", 0)
	assert.Equal(t, create("b"), syshook.Name(dir, "b").Stamp)

	create(elsewhere + "/c")
	assert.False(t, syshook.Name(elsewhere, "c").Known())
	hooked(t, unix.SYS_RENAMEAT, at, elsewhere+"/c", at, "c")
	hooked(t, unix.SYS_MKDIRAT, at, "d/", 0o700)
	hooked(t, unix.SYS_LINKAT, at, "b", at, "e", 0)
	t.Chdir(dir)
	socket, address := hooked(t, unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM, 0), unix.RawSockaddrUnix{Family: unix.AF_UNIX}
	defer hooked(t, unix.SYS_CLOSE, socket)
	address.Path[0], address.Path[1] = 'f', 'x'
	hooked(t, unix.SYS_BIND, socket, unsafe.Pointer(&address), 3)
	for _, name := range []string{"c", "d", "e", "f"} {
		assert.True(t, syshook.Name(dir, name).Known(), name)
	}
}

func TestEachPageHasTheMakerThatMappedItLast(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	const pages, flags = 32, unix.MAP_PRIVATE | unix.MAP_ANON
	page, random := os.Getpagesize(), rand.New(rand.NewPCG(1, 2))
	base := hooked(t, unix.SYS_MMAP, 0, pages*page, 0, flags, -1, 0)
	var want [pages]origin.Stamp
	for round := range 200 {
		from := random.IntN(pages) * min(round, 1)
		to := pages - random.IntN(pages-from)*min(round, 1)
		since := origin.Now()
		hooked(t, unix.SYS_MMAP, base+from*page, (to-from)*page-1, 0, flags|unix.MAP_FIXED, -1, 0)
		var got [pages]origin.Stamp
		for _, m := range syshook.Mappings() {
			for i := (int(m.Start) - base) / page; i < (int(m.End)-base)/page; i++ {
				require.Zero(t, got[i])
				got[i] = m.Stamp
			}
		}
		require.Greater(t, got[from], since)
		for i := from; i < to; i++ {
			want[i] = got[from]
		}
		require.Equal(t, want, got)
	}
	hooked(t, unix.SYS_MMAP, base, pages*page, 0, flags|unix.MAP_FIXED, -1, 0)
	maker := syshook.Mappings()[0].Signature
	moved := hooked(t, unix.SYS_MREMAP, base, pages*page, 2*pages*page, unix.MREMAP_MAYMOVE)
	assert.Equal(t, []any{maker, uintptr(moved + 2*pages*page)}, []any{syshook.Mappings()[0].Signature, syshook.Mappings()[0].End})
	hooked(t, unix.SYS_MUNMAP, moved, 2*pages*page)
	assert.Empty(t, syshook.Mappings())
}

func TestASegmentAndItsAttachmentHaveMakers(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	id := hooked(t, unix.SYS_SHMGET, unix.IPC_PRIVATE, 1, 0o600)
	defer hooked(t, unix.SYS_SHMCTL, id, unix.IPC_RMID, 0)
	address := hooked(t, unix.SYS_SHMAT, id, 0, 0)
	assert.Greater(t, syshook.Mappings()[0].Stamp, syshook.Segment(id).Stamp)
	assert.True(t, syshook.Segment(id).Known())
	hooked(t, unix.SYS_SHMDT, address)
	assert.Empty(t, syshook.Mappings())
}

func TestAMarkLeadsOnlyToItsOwnLaunch(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	mark := procmark.Set()
	defer mark.End()
	start := func(cmd *exec.Cmd) (pid, pidfd int) {
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		return cmd.Process.Pid, -1
	}
	for range 2 {
		cmd := exec.Command("sleep", "600")
		syshook.Launch(func() (int, int) { return start(cmd) })
		assert.True(t, syshook.Child(cmd.Process.Pid).Known())
		assert.Equal(t, syshook.Child(cmd.Process.Pid), syshook.Launcher(mark.ValueOf(cmd.Process.Pid)))
		unhooked, _ := start(exec.Command("sleep", "600"))
		assert.False(t, syshook.Launcher(mark.ValueOf(unhooked)).Known())
	}
}
