package leakcheck_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func tempFile(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, make([]byte, 3*os.Getpagesize()), 0o600))
	return path
}

func mapFile(fd, flags int) (undo func() error) {
	mem := testenv.Must(unix.Mmap(fd, 0, os.Getpagesize(), unix.PROT_READ, flags))
	return func() error { return unix.Munmap(mem) }
}

func TestKernelLayerFindsEachKindOfLeak(t *testing.T) {
	asset := tempFile(t, "assets.pk3")
	f := testenv.Must(os.Open(asset))
	defer f.Close()
	sleep := func(seconds string) *exec.Cmd {
		cmd := exec.Command("sleep", seconds)
		testenv.Check(cmd.Start())
		return cmd
	}
	for name, c := range map[string]struct {
		leak func() (undo func() error)
		want string
	}{
		"file":   {func() func() error { return testenv.Must(os.Open(asset)).Close }, "1 descriptor that no scope owns\n    " + asset},
		"socket": {func() func() error { return testenv.Must(net.Listen("tcp", "127.0.0.1:0")).Close }, "socket at 127.0.0.1:"},
		"eventfd": {func() func() error {
			fd := testenv.Must(unix.Eventfd(0, unix.EFD_CLOEXEC))
			return func() error { return unix.Close(fd) }
		}, "anon_inode:[eventfd]"},
		"mapped file":      {func() func() error { return mapFile(int(f.Fd()), unix.MAP_PRIVATE) }, "of mapped files\n    " + asset},
		"shared anonymous": {func() func() error { return mapFile(-1, unix.MAP_SHARED|unix.MAP_ANON) }, "shared anonymous memory"},
		"running child": {func() func() error {
			cmd := sleep("1000")
			return func() error { _ = cmd.Process.Kill(); _ = cmd.Wait(); return nil }
		}, "1 child process that no scope owns\n    sleep"},
		"zombie": {func() func() error {
			cmd := sleep("0")
			for unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) != nil {
				runtime.Gosched()
			}
			return cmd.Wait
		}, "nobody called Wait"},
		"pidfd": {func() func() error {
			fd := testenv.Must(unix.PidfdOpen(os.Getpid(), 0))
			return func() error { return unix.Close(fd) }
		}, fmt.Sprint("pidfd of process ", os.Getpid())},
	} {
		t.Run(name, func(t *testing.T) {
			lifecycle.AssertNoLeaks(t)
			testenv.Native(t)
			var undo func() error
			text := verdict(func() { undo = c.leak() })
			assert.Contains(t, text, "found 1 leak")
			assert.Contains(t, text, c.want)
			assert.Empty(t, verdict(func() {}), "a later test is not blamed")
			require.NoError(t, undo())
			assert.Empty(t, verdict(func() { testenv.Check(c.leak()()) }))
		})
	}
}

func TestReusedDescriptorNumberIsStillALeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	f, other := testenv.Must(os.Open(tempFile(t, "old"))), testenv.Must(os.Open(tempFile(t, "new")))
	defer f.Close()
	defer other.Close()
	assert.Empty(t, verdict(func() { testenv.Check(os.Rename(f.Name(), f.Name()+".renamed")) }))
	assert.Contains(t, verdict(func() { testenv.Check(unix.Dup3(int(other.Fd()), int(f.Fd()), unix.O_CLOEXEC)) }), other.Name())
}

func TestGarbageDoesNotHideAForgottenFile(t *testing.T) {
	asset := tempFile(t, "dropped")
	text := verdict(func() {
		testenv.Must(os.Open(asset))
		for range 64 {
			runtime.KeepAlive(make([]byte, 1<<19))
		}
	})
	assert.Contains(t, text, asset)
}

func TestOwnedObjectsAreReportedOnceAndIgnoredWithTheirScope(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	asset := tempFile(t, "asset")
	var s *lifecycle.Scope
	leak := func() {
		s = forgetScope()
		testenv.Must(s.Add("added", testenv.Must(os.Open(asset))))
		testenv.Must(lifecycle.Own(s, "owned", testenv.Must(os.Open(asset)), (*os.File).Close))
		testenv.Must(lifecycle.OwnFD(s, "raw", testenv.Must(unix.Open(asset, unix.O_CLOEXEC, 0))))
	}
	assert.Contains(t, verdict(leak), "found 1 leak")
	require.NoError(t, s.Close())
	assert.Empty(t, verdict(leak, lifecycle.IgnoreScope("forgotten")))
	require.NoError(t, s.Close())
}

func TestIgnoreFile(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	log := tempFile(t, "engine.log")
	for pattern, ignored := range map[string]bool{log: true, filepath.Dir(log) + "/": true, "*.log": true, "*.pk3": false, "/": false} {
		var f *os.File
		text := verdict(func() { f = testenv.Must(os.Open(log)) }, lifecycle.IgnoreFile(pattern))
		require.NoError(t, f.Close())
		assert.Equal(t, ignored, text == "", pattern)
	}
}

func TestCheckWorksWithNoDescriptorToSpare(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	defer testenv.Limit(unix.RLIMIT_NOFILE, 40)()
	var files []*os.File
	text := verdict(func() {
		for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
			files = append(files, f)
		}
	})
	for _, f := range files {
		require.NoError(t, f.Close())
	}
	assert.Contains(t, text, fmt.Sprint(len(files), " descriptors that no scope owns"))
	assert.Contains(t, text, "mappings were not checked")
}

func useNet(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	assert.Equal(t, "ok", string(testenv.Must(io.ReadAll(resp.Body))))
	require.NoError(t, resp.Body.Close())

	// A copy from socket to socket takes a pipe from the splice pool.
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	client := testenv.Must(net.Dial("tcp", l.Addr().String())).(*net.TCPConn)
	defer client.Close()
	echo := testenv.Must(l.Accept())
	defer echo.Close()
	testenv.Must(io.WriteString(client, "ping"))
	require.NoError(t, client.CloseWrite())
	assert.EqualValues(t, 4, testenv.Must(io.Copy(echo, echo)))
}

func useExec(t *testing.T) {
	cmd := exec.Command("cat")
	cmd.Stdin = strings.NewReader("hello")
	assert.Equal(t, "hello", string(testenv.Must(cmd.Output())))
	_, _ = user.Lookup("root") // with cgo, this loads libraries
}

func TestOrdinaryUseRaisesNoAlarm(t *testing.T) {
	for range testenv.Rounds(200) {
		t.Run("serial", func(t *testing.T) {
			lifecycle.AssertNoLeaks(t)
			useNet(t)
			useExec(t)
		})
		t.Run("group", func(t *testing.T) {
			lifecycle.AssertNoLeaks(t)
			for _, use := range []func(*testing.T){useNet, useExec} {
				t.Run("parallel", func(t *testing.T) {
					lifecycle.AssertNoLeaks(&unlogged{t})
					t.Parallel()
					add(lifecycle.NewTestScope(t), "entry")
					use(t)
				})
			}
		})
	}
}

type unlogged struct{ *testing.T }

func (*unlogged) Logf(string, ...any) {}

type runner func() int

func (r runner) Run() int { return r() }

func init() {
	roles["test main"] = func(args []string) {
		lifecycle.VerifyTestMain(runner(func() int {
			verdict(func() { forgetScope() })
			if args[0] == "leak" {
				testenv.Must(unix.Open(os.DevNull, 0, 0))
			}
			return len(args[1])
		}), lifecycle.Patience(0))
	}
}

func TestVerifyTestMainReportsOnlyWhatNoTestWasBlamedFor(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	for _, c := range []struct {
		what, code string
		want       int
	}{{"clean", "", 0}, {"leak", "", 1}, {"clean", "xxx", 3}} {
		cmd := testenv.Command("test main", c.what, c.code)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, c.want, cmd.ProcessState.ExitCode())
		assert.Equal(t, c.what == "leak", strings.Contains(string(out), "1 descriptor that no scope owns"), string(out))
		assert.NotContains(t, string(out), "forgotten")
	}
}
