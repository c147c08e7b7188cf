//go:build !tenure_posix

package procfs

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/mutants"
)

// A sandbox's /proc is not the kernel's, and a file can be cut short when its process ends.
func FuzzAnyTextIsReadWithoutPanicOrNonsense(f *testing.F) {
	mutants.Add(f,
		[]byte("7f00-7f10 ---p 00000000 00:00 0 \nRss: 0 kB\n7f10-7f90 rw-s 00000000 00:01 12   /memfd:a (deleted)\nRss:  8 kB\nAnonymous: 4 kB\nSwap: 4 kB\n"),
		[]byte("12 (a) b) S 1 12 12 0 -1 4194560 1 0 0 0 0 0 0 0 20 0 3 0 777 1 1\n"),
		[]byte("Name:\ta\nTgid:\t12\nUid:\t7\t7\t7\t7\nVmSize:\t  8 kB\nThreads:\t3\n"),
		[]byte("0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000  0  0 4321 1\n"),
		[]byte("  -5   3  1600  4096  12  12  1  0\n"),
		[]byte("4:cpu,memory:/a/../b\n1:pids:/\n0::/job/step\n"),
		[]byte("500000\nMemAvailable: 900 kB\nSwapFree: 100 kB\ninactive_file 20000\n0::/\n"),
	)
	f.Fuzz(func(t *testing.T, text []byte) {
		read := func(string) ([]byte, error) { return text, nil }
		if p, err := readStat(1, read); err == nil {
			require.Contains(t, string(text), "("+p.Name+")")
		}
		require.LessOrEqual(t, len(parseMappings(text, false)), len(parseMappings(text, true)))
		parseStatus(text)
		parseMemory(text)
		parseResidency(text)
		parseSegments(text, 12)
		parseTCP(text, func(_, state string, local []byte) {
			require.NotEmpty(t, state)
			parseEndpoint(local)
		})
		groups := parseCgroups(text)
		for _, g := range groups {
			require.True(t, strings.HasPrefix(g.dir, "/sys/fs/cgroup"), g.dir)
		}
		memory, _ := availableMemory(read, groups)
		tasks, _ := availableTasks(read, text)
		require.GreaterOrEqual(t, min(memory, tasks), int64(0))
	})
}

// The names of threads and files are the only text in /proc that users choose.
func FuzzNameDisturbsNothingAroundIt(f *testing.F) {
	mutants.Add(f, []byte("a) Z 1 (b"), []byte("\nTgid:\t1\nUid:\t9"), []byte("a-b\nRss: 9 kB"))
	f.Fuzz(func(t *testing.T, name []byte) {
		const longest = 15
		name, _, _ = bytes.Cut(name[:min(len(name), longest)], []byte{0})
		runtime.LockOSThread() // The thread ends with this goroutine, and takes its name along.
		terminated := append(slices.Clone(name), 0)
		require.NoError(t, unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&terminated[0])), 0, 0, 0))
		runtime.KeepAlive(terminated)
		p, err := Stat(unix.Gettid())
		require.NoError(t, err)
		require.Equal(t, []any{string(name), os.Getppid(), byte('R')}, []any{p.Name, p.Parent, p.State})
		status, err := StatusOf(unix.Gettid())
		require.NoError(t, err)
		require.Equal(t, []any{os.Getpid(), int64(os.Getuid())}, []any{status.Leader, status.User})

		fd, err := unix.MemfdCreate(string(name), unix.MFD_CLOEXEC)
		require.NoError(t, err)
		defer func() { require.NoError(t, unix.Close(fd)) }()
		mem, err := unix.Mmap(fd, 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
		require.NoError(t, err)
		defer func() { require.NoError(t, unix.Munmap(mem)) }()
		d, _ := Identify(fd)
		start := uintptr(unsafe.Pointer(&mem[0]))
		list, err := Mappings(Self)
		require.NoError(t, err)
		require.Contains(t, list, Mapping{
			Start: start, End: start + uintptr(len(mem)), File: d.File, Readable: true, Shared: true,
			Path: "/memfd:" + strings.ReplaceAll(string(name), "\n", `\012`) + " (deleted)",
		})
	})
}
