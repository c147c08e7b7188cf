//go:build !tenure_posix

package leakcheck_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func mapFile(fd, flags int) (undo func() error) {
	mem := testenv.Must(unix.Mmap(fd, 0, os.Getpagesize(), unix.PROT_READ, flags))
	return func() error { return unix.Munmap(mem) }
}

func TestKernelLayerFindsEachKindOfLeak(t *testing.T) {
	asset := tempFile(t, "assets.pk3")
	f := testenv.Must(os.Open(asset))
	defer f.Close()
	findsEach(t, map[string]leakCase{
		"eventfd": {func() func() error {
			fd := testenv.Must(unix.Eventfd(0, unix.EFD_CLOEXEC))
			return func() error { return unix.Close(fd) }
		}, "anon_inode:[eventfd]"},
		"mapped file":      {func() func() error { return mapFile(int(f.Fd()), unix.MAP_PRIVATE) }, "of mapped files\n    " + asset},
		"shared anonymous": {func() func() error { return mapFile(-1, unix.MAP_SHARED|unix.MAP_ANON) }, "shared anonymous memory"},
		"pidfd": {func() func() error {
			fd := testenv.Must(unix.PidfdOpen(os.Getpid(), 0))
			return func() error { return unix.Close(fd) }
		}, fmt.Sprint("pidfd of process ", os.Getpid())},
	})
}

// With pages of 64 KiB every pipe has the size of those that package net keeps.
func TestAPipeOfAMebibyteIsStillALeak(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	var raw [2]int
	var r, w *os.File
	report := impatiently(func() {
		require.NoError(t, unix.Pipe2(raw[:], unix.O_CLOEXEC))
		testenv.Must(unix.FcntlInt(uintptr(raw[0]), unix.F_SETPIPE_SZ, 1<<20))
		r, w, _ = os.Pipe()
		require.NoError(t, testenv.Must(r.SyscallConn()).Control(func(fd uintptr) { testenv.Must(unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20)) }))
	})
	for _, err := range []error{unix.Close(raw[0]), unix.Close(raw[1]), r.Close(), w.Close()} {
		require.NoError(t, err)
	}
	assert.Contains(t, report.String(), "found 4 leaks")
}

func init() {
	roles["hoarder"] = func([]string) {
		var hoard [][]byte
		for in := bufio.NewScanner(os.Stdin); in.Scan(); fmt.Println() {
			hoard = append(hoard, slices.Repeat([]byte{1}, 256<<10))
		}
		runtime.KeepAlive(hoard)
	}
}

func TestMappingsAndProcessesGrowToo(t *testing.T) {
	findsEachGrowth(t, map[string]func(*lifecycle.Scope) func(){
		"each step adds 1 mapping that no scope owns": func(s *lifecycle.Scope) func() {
			undo := make([]func() error, 0, 1000)
			testenv.Must(s.Defer("mappings", func() (err error) {
				for _, unmap := range undo {
					err = errors.Join(err, unmap())
				}
				return err
			}))
			return func() { undo = append(undo, mapFile(-1, unix.MAP_SHARED|unix.MAP_ANON)) }
		},
		"iB to a process": func(s *lifecycle.Scope) func() {
			cmd := testenv.Command("hoarder")
			in, out := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe())
			testenv.Must(proc.Start(s, cmd))
			return func() { testenv.Must(fmt.Fprintln(in)); testenv.Must(out.Read(make([]byte, 1))) }
		},
	})
}

func holdMapping(*lifecycle.Scope) func() {
	memory := testenv.Must(unix.Mmap(-1, 0, 1, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_ANON))
	return func() { testenv.Check(unix.Munmap(memory)) }
}

// holdRawMemory takes memory in a way that only the kernel sees.
func holdRawMemory(*lifecycle.Scope) func() {
	memory := testenv.Must(unix.Mmap(-1, 0, 2<<20, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE))
	return func() { testenv.Check(unix.Munmap(memory)) }
}

func TestWatchFindsMappingsAndRawMemory(t *testing.T) {
	watchFindsEach(t, []watchCase{
		{leakcheck.Mapping, holdMapping, `shared anonymous memory`},
		{leakcheck.ProcessMemory, holdRawMemory, `this process, outside Go's heap`},
	})
}

func TestWatchSeesAnotherProgramGrow(t *testing.T) {
	watched(t)
	cmd := testenv.Command("hoarder")
	in, out := testenv.Must(cmd.StdinPipe()), bufio.NewScanner(testenv.Must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	r := leakcheck.WatchInSteps(leakcheck.Defaults(), func(int) {
		for range 4 {
			fmt.Fprintln(in)
			out.Scan()
		}
	})
	require.NoError(t, in.Close())
	require.NoError(t, cmd.Wait())
	require.Len(t, r.Leaks, 1, r.String())
	assert.Contains(t, r.Leaks[0].Names[0], fmt.Sprintf("(pid %d)", cmd.Process.Pid))
}
