package leakcheck_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// childCost divides the rounds of a test that starts a child in each.
const childCost = 10

func init() { roles["cat"] = func([]string) { testenv.Must(io.Copy(os.Stdout, os.Stdin)) } }

func cat() *exec.Cmd { return testenv.Command("cat") }

func closerOf(h windows.Handle, err error) func() error {
	testenv.Check(err)
	return func() error { return windows.CloseHandle(h) }
}

func wide(name string) *uint16 { return testenv.Must(windows.UTF16PtrFromString(name)) }

func TestEachKindOfHandleIsFound(t *testing.T) {
	name := fmt.Sprint("tenure-test-", os.Getpid())
	section := func(name *uint16) func() func() error {
		return func() func() error {
			return closerOf(windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE, 0, 1, name))
		}
	}
	findsEach(t, map[string]leakCase{
		"section":       {section(nil), "owns\n    section\n"},
		"named section": {section(wide(name)), "section:[" + name + "]"},
		"job":           {func() func() error { return closerOf(windows.CreateJobObject(nil, nil)) }, "owns\n    job\n"},
		"named pipe": {func() func() error {
			return closerOf(windows.CreateNamedPipe(wide(`\\.\pipe\`+name), windows.PIPE_ACCESS_DUPLEX, 0, 1, 0, 0, 0, nil))
		}, "owns\n    pipe\n"},
		"section that is named like the system's": {section(wide("nls" + name)), "section:[nls" + name + "]"},
		"child that has exited": {func() func() error {
			cmd := cat()
			testenv.Check(cmd.Start())
			testenv.Until(t, "it has exited", func() bool { _, err := procfs.Stat(cmd.Process.Pid); return err != nil })
			return cmd.Wait
		}, "which Wait would close"},
	})
}

func TestChildThatRunsIsFoundWithOrWithoutItsHandle(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, released := range []bool{false, true} {
		r, w, _ := os.Pipe()
		cmd, pid := cat(), 0
		cmd.Stdin = r
		text := verdict(func() {
			testenv.Check(cmd.Start())
			if pid = cmd.Process.Pid; released {
				testenv.Check(cmd.Process.Release())
			}
		})
		assert.Regexp(t, fmt.Sprintf(`1 leak from 1 place\s+1 child process that no scope owns\s+\S+\.exe \(pid %d, running\)`, pid), text)
		require.NoError(t, errors.Join(r.Close(), w.Close()))
		if !released {
			require.NoError(t, cmd.Wait())
		}
		testenv.Until(t, "it has exited", func() bool { _, err := procfs.Stat(pid); return err != nil })
	}
}

func TestUsersFileThatIsNamedLikeTheSystemsIsFound(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	path := tempFile(t, "staticcache.data")
	var f *os.File
	assert.Contains(t, verdict(func() { f = testenv.Must(os.Open(path)) }), path)
	require.NoError(t, f.Close())
}

func TestWhatTheRuntimeMakesLazilyIsNoLeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var event, port func() error
	assert.Empty(t, verdict(func() {
		event = closerOf(windows.CreateEvent(nil, 0, 0, nil))
		port = closerOf(windows.CreateIoCompletionPort(windows.InvalidHandle, 0, 0, 0))
	}))
	require.NoError(t, errors.Join(event(), port()))
}

func TestFolderOfTheCertificateStoreIsNoLeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	path := filepath.Join(t.TempDir(), "Microsoft", "SystemCertificates", "My")
	require.NoError(t, os.MkdirAll(path, 0o700))
	var folder *os.File
	assert.Empty(t, verdict(func() { folder = testenv.Must(os.Open(path)) }))
	require.NoError(t, folder.Close())
}

func TestSocketThatAwaitsAConnectionIsNoLeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	served := testenv.Go(func() error {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			go conn.Close() //nolint:errcheck // The client waits for it.
		}
	})
	visit := func() {
		conn := testenv.Must(net.Dial("tcp", listener.Addr().String()))
		testenv.Must(io.ReadAll(conn))
		testenv.Check(conn.Close())
	}
	visit()
	for range 5 {
		assert.NotContains(t, verdict(visit), "socket\n")
	}
	require.NoError(t, listener.Close())
	require.ErrorIs(t, testenv.Recv(t, served), net.ErrClosed)
}

func TestReusedHandleIsStillALeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	old, next := tempFile(t, "old"), tempFile(t, "new")
	f := testenv.Must(os.Open(old))
	text := verdict(func() {
		testenv.Check(f.Close())
		f = testenv.Must(os.Open(next))
	})
	require.NoError(t, f.Close())
	assert.Contains(t, text, next)
}

func TestPipeWithAPendingReadHangsNoCheck(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var r, w *os.File
	var read <-chan error
	text := verdict(func() {
		r, w, _ = os.Pipe()
		first := make(chan struct{})
		read = testenv.Go(func() error {
			testenv.Must(r.Read(make([]byte, 1)))
			close(first)
			_, err := io.ReadAll(r)
			return err
		})
		testenv.Must(w.WriteString("x"))
		<-first
	})
	assert.Contains(t, text, "2 descriptors that no scope owns\n    pipe")
	require.NoError(t, errors.Join(w.Close(), testenv.Recv(t, read), r.Close()))
}
