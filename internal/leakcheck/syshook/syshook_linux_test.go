//go:build amd64 || arm64

package syshook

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
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/test/testenv"
)

// The tests of the command run these hooks as they ship. These stand in for the patched package
// syscall, to reach the cases that are hard to bring about there. They cannot use AssertNoLeaks,
// which imports this package.

var inFinalizer bool

func TestMain(m *testing.M) {
	Install(Runtime{InFinalizer: func() bool { return inFinalizer }, Starter: func() (pcs [32]uintptr, n int) { return }})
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
	before, after, p, q := Interest(trap)
	if before {
		Before(uintptr(trap), args[0], args[1])
	}
	result, _, errno := unix.Syscall6(uintptr(trap), args[0], args[1], args[2], args[3], args[4], args[5])
	require.Zero(t, errno, "system call %d", trap)
	if after {
		After(uintptr(trap), args, result, pointers[p], pointers[q])
	}
	escaped = pointers
	return int(result)
}

// escaped keeps arguments off the stack, which may move.
var escaped [7]unsafe.Pointer

func makerOf(fd int) Opening {
	file, _ := fileOf(fd)
	return Descriptor(fd, file)
}

func TestADescriptorLosesItsMakerWithItsFile(t *testing.T) {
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
	assert.Empty(t, openings.byKey)
}

func TestWhatFinalizersCloseIsCountedInBoundedMemory(t *testing.T) {
	since := origin.Now()
	defer func() { inFinalizer, forgottenDescriptors.list, forgottenDescriptors.byStack = false, nil, nil }()
	for range mostFromOneStack + 5 {
		inFinalizer = false
		fd := hooked(t, unix.SYS_EVENTFD2, 0, 0)
		inFinalizer = true
		hooked(t, unix.SYS_CLOSE, fd)
		hooked(t, unix.SYS_CLOSE, hooked(t, unix.SYS_EVENTFD2, 0, 0)) // This one is the finalizer's own.
	}
	forgotten := ForgottenDescriptors(since)
	require.Len(t, forgotten, mostFromOneStack)
	assert.Equal(t, 6, forgotten[mostFromOneStack-1].Count)
	assert.Empty(t, ForgottenDescriptors(origin.Now()))
}

func TestANameKeepsItsFirstMakerUntilItIsRemoved(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	WatchDir(dir)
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
	assert.Equal(t, first, Name(dir, "b").Stamp)
	assert.False(t, Name(dir, "a").Known())
	hooked(t, unix.SYS_UNLINKAT, at, "b", 0)
	assert.Equal(t, create("b"), Name(dir, "b").Stamp)

	create(elsewhere + "/c")
	assert.False(t, Name(elsewhere, "c").Known())
	hooked(t, unix.SYS_RENAMEAT, at, elsewhere+"/c", at, "c")
	hooked(t, unix.SYS_MKDIRAT, at, "d/", 0o700)
	hooked(t, unix.SYS_LINKAT, at, "b", at, "e", 0)
	t.Chdir(dir)
	socket, address := hooked(t, unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_STREAM, 0), unix.RawSockaddrUnix{Family: unix.AF_UNIX}
	defer hooked(t, unix.SYS_CLOSE, socket)
	address.Path[0], address.Path[1] = 'f', 'x'
	hooked(t, unix.SYS_BIND, socket, unsafe.Pointer(&address), 3)
	for _, name := range []string{"c", "d", "e", "f"} {
		assert.True(t, Name(dir, name).Known(), name)
	}
}

func TestEachPageHasTheMakerThatMappedItLast(t *testing.T) {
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
		for _, m := range Mappings() {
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
	maker := Mappings()[0].Signature
	moved := hooked(t, unix.SYS_MREMAP, base, pages*page, 2*pages*page, unix.MREMAP_MAYMOVE)
	assert.Equal(t, []any{maker, uintptr(moved + 2*pages*page)}, []any{Mappings()[0].Signature, Mappings()[0].End})
	hooked(t, unix.SYS_MUNMAP, moved, 2*pages*page)
	assert.Empty(t, Mappings())
}

func TestASegmentAndItsAttachmentHaveMakers(t *testing.T) {
	testenv.Native(t)
	id := hooked(t, unix.SYS_SHMGET, unix.IPC_PRIVATE, 1, 0o600)
	defer hooked(t, unix.SYS_SHMCTL, id, unix.IPC_RMID, 0)
	address := hooked(t, unix.SYS_SHMAT, id, 0, 0)
	assert.Greater(t, Mappings()[0].Stamp, Segment(id).Stamp)
	assert.True(t, Segment(id).Known())
	hooked(t, unix.SYS_SHMDT, address)
	assert.Empty(t, Mappings())
}

func TestAMarkLeadsOnlyToItsOwnLaunch(t *testing.T) {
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
		Launch(func() (int, int) { return start(cmd) })
		assert.True(t, Child(cmd.Process.Pid).Known())
		assert.Equal(t, Child(cmd.Process.Pid), Launcher(mark.ValueOf(cmd.Process.Pid)))
		unhooked, _ := start(exec.Command("sleep", "600"))
		assert.False(t, Launcher(mark.ValueOf(unhooked)).Known())
	}
}
