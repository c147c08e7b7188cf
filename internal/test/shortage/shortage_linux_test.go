package shortage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/race"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	testenv.ShareSettings()
	lifecycle.VerifyTestMain(m)
}

func second(_ any, err error) error { return err }

type constructor = func(*lifecycle.Scope) error

// memoryUsers returns each way of asking for size bytes. Files go in dir.
func memoryUsers(dir string, size int) map[string]constructor {
	return map[string]constructor{
		"mmap.Create":    func(s *lifecycle.Scope) error { return second(mmap.Create(s, dir+"/created", int64(size))) },
		"mmap.Anonymous": func(s *lifecycle.Scope) error { return second(mmap.Anonymous(s, int64(size))) },
		"arena.Slice":    func(s *lifecycle.Scope) error { return second(arena.Slice[byte](testenv.Must(arena.New(s)), size)) },
		"shm.NewArray":   func(s *lifecycle.Scope) error { return second(shm.NewArray[byte](s, shm.Shape{size})) },
		"shm.NewStore":   func(s *lifecycle.Scope) error { return second(shm.NewStore(s, int64(size))) },
		"shm.CreateFile": func(s *lifecycle.Scope) error { return second(shm.CreateFile[byte](s, dir+"/a.npy", shm.Shape{size})) },
		"shm.CreateNamed": func(s *lifecycle.Scope) error {
			return second(shm.CreateNamed[byte](s, fmt.Sprint("tenure-test-", os.Getpid()), shm.Shape{size}))
		},
	}
}

func runTrue(opts ...proc.Option) constructor {
	return func(s *lifecycle.Scope) error {
		p, err := proc.Start(s, exec.Command("true"), opts...)
		if err != nil {
			return err
		}
		return p.Wait(context.Background())
	}
}

func everything(dir string) map[string]constructor {
	all := memoryUsers(dir, 1000)
	all["proc.Start"], all["proc.PlainGroup"] = runTrue(), runTrue(proc.PlainGroup())
	all["proc.StartService"] = func(s *lifecycle.Scope) error {
		return second(proc.StartService(context.Background(), s, exec.Command("sleep", "1000")))
	}
	all["worker.Start"] = func(s *lifecycle.Scope) error { return second(worker.Start(s, worker.Output(nil))) }
	return all
}

// attempt runs a constructor under a limit, and sees that nothing is left of it.
func attempt(t *testing.T, dir string, construct constructor, limit func() (restore func())) error {
	t.Helper()
	check := lifecycle.StartCheck()
	restore := limit()
	err := lifecycle.Run("attempt", construct)
	restore()
	report := check.Finish()
	require.True(t, report.Clean(), "%v\n%v", err, report)
	for _, file := range testenv.Must(os.ReadDir(dir)) {
		require.NoError(t, err, "it left %s", file.Name())
		require.NoError(t, os.Remove(dir+"/"+file.Name()))
	}
	return err
}

func unlimited() func() { return func() {} }

func TestEveryDescriptorLimitIsAClearErrorUntilThereIsRoom(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	dir := t.TempDir()
	for name, construct := range everything(dir) {
		for limit := uint64(3); ; limit++ {
			err := attempt(t, dir, construct, func() func() { return testenv.Limit(unix.RLIMIT_NOFILE, limit) })
			if err == nil {
				break
			}
			require.Regexp(t, "too many open files|Too many open files", err.Error(), "%s with %d", name, limit)
		}
	}
}

func TestAddressSpaceLimit(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	const size = 256 << 20
	dir := t.TempDir()
	for name, construct := range memoryUsers(dir, size) {
		err := attempt(t, dir, construct, func() func() {
			var pages uint64
			testenv.Must(fmt.Sscan(string(testenv.Must(os.ReadFile("/proc/self/statm"))), &pages))
			return testenv.Limit(unix.RLIMIT_AS, pages*uint64(os.Getpagesize())+size*3/4)
		})
		if !errors.Is(err, syscall.ENOSPC) { // a small /dev/shm is met first
			assert.ErrorIs(t, err, syscall.ENOMEM, name)
			assert.ErrorContains(t, err, "ask for less", name)
		}
	}
}

// mappingsUsedUp returns a limit that leaves the process no further mapping, or skips the test.
func mappingsUsedUp(t *testing.T) func() (restore func()) {
	if race.Enabled {
		t.Skip("the race detector maps memory as it goes, and dies when it cannot")
	}
	var most int
	testenv.Must(fmt.Sscan(string(testenv.Must(os.ReadFile("/proc/sys/vm/max_map_count"))), &most))
	if most > 1<<21 {
		t.Skipf("vm.max_map_count is %d, too many to use up", most)
	}
	page := os.Getpagesize()
	// The runtime cannot map anything meanwhile, so it gets what it needs first.
	spareThreads(8)
	return func() func() {
		spareHeap()
		rate := runtime.MemProfileRate
		runtime.MemProfileRate = 0 // The profile maps memory for its records.
		mem := testenv.Must(unix.Mmap(-1, 0, 2*most*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE))
		last := make([][]byte, 0, 8)
		for at := page; unix.Mprotect(mem[at:at+page], unix.PROT_READ) == nil; at += 2 * page {
			continue
		}
		// mmap is allowed a little more than a split is.
		for len(last) < cap(last) {
			one, err := unix.Mmap(-1, 0, page, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_ANON)
			if err != nil {
				break
			}
			last = append(last, one)
		}
		return func() {
			for _, m := range append(last, mem) {
				testenv.Check(unix.Munmap(m))
			}
			runtime.MemProfileRate = rate
		}
	}
}

func TestMappingCountLimit(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	testenv.Tracing(t, tracing.Off)
	dir, useUp := t.TempDir(), mappingsUsedUp(t)
	for name, construct := range memoryUsers(dir, 1000) {
		require.NoError(t, attempt(t, dir, construct, unlimited), name)
		assert.ErrorIs(t, attempt(t, dir, construct, useUp), syscall.ENOMEM, name)
	}
}

var ballast []byte

// spareHeap leaves the runtime with free pages, for when it cannot map more.
func spareHeap() {
	ballast = make([]byte, 16<<20)
	runtime.KeepAlive(ballast)
	ballast = nil
	runtime.GC()
}

// spareThreads leaves the runtime with idle threads, for when it cannot make more.
func spareThreads(n int) {
	var sleepers sync.WaitGroup
	for range n {
		sleepers.Go(func() {
			for pause := unix.NsecToTimespec(int64(30 * time.Millisecond)); unix.Nanosleep(&pause, &pause) != nil; {
				continue
			}
		})
	}
	sleepers.Wait()
}

func TestFullFileSystem(t *testing.T) {
	if !testenv.Alone(t, testenv.OwnMounts) {
		return
	}
	dir := t.TempDir()
	testenv.Tmpfs(t, dir, "1m")
	testenv.Tmpfs(t, "/dev/shm", "1m")
	for _, name := range []string{"mmap.Create", "shm.CreateFile", "shm.CreateNamed"} {
		assert.ErrorIs(t, attempt(t, dir, memoryUsers(dir, 2<<20)[name], unlimited), syscall.ENOSPC, name)
		assert.NoError(t, attempt(t, dir, memoryUsers(dir, 1<<19)[name], unlimited), name)
	}
}

func asNobody(cmd *exec.Cmd) {
	if os.Geteuid() != 0 {
		return
	}
	// The test binary, and the place for coverage, are in root's own directories.
	cmd.Path, cmd.Dir = "/proc/self/exe", "/"
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.gocoverdir") })
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "GOCOVERDIR=") || strings.HasPrefix(v, "TMPDIR=") })
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
}

func TestEveryProcessLimitIsAnErrorUntilThereIsRoom(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the limit counts all of a user's processes, so this needs root to become a user with none")
	}
	if !testenv.Alone(t, asNobody) {
		return
	}
	dir := t.TempDir()
	spareThreads(16)
	for _, construct := range []constructor{runTrue(proc.PlainGroup()), runTrue()} {
		for limit := uint64(1); ; limit++ {
			err := attempt(t, dir, construct, func() func() { return testenv.Limit(unix.RLIMIT_NPROC, limit) })
			if err == nil {
				assert.Greater(t, limit, uint64(1))
				break
			}
			require.Regexp(t, "(?s)true.*ulimit -u", err.Error())
		}
	}
}
