package leakcheck_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// tempFile returns a path without links, as reports give it.
func tempFile(t *testing.T, name string) string {
	path := filepath.Join(testenv.Must(filepath.EvalSymlinks(t.TempDir())), name)
	require.NoError(t, os.WriteFile(path, make([]byte, 3*os.Getpagesize()), 0o600))
	return path
}

func TestEachKindOfDescriptorIsFound(t *testing.T) {
	asset := tempFile(t, "assets.pk3")
	findsEach(t, map[string]leakCase{
		"file":   {func() func() error { return testenv.Must(os.Open(asset)).Close }, "1 descriptor that no scope owns\n    " + asset},
		"socket": {func() func() error { return testenv.Must(net.Listen("tcp", "127.0.0.1:0")).Close }, "socket at 127.0.0.1:"},
		"raw": {func() func() error {
			fd := testenv.OpenRaw(asset)
			return func() error { return sys.Close(fd) }
		}, asset},
		"pipe": {func() func() error {
			r, w, err := os.Pipe()
			testenv.Check(errors.Join(err, w.Close()))
			return r.Close
		}, "owns\n    pipe"},
	})
}

// A leakCase leaks one thing, whose report has the text want.
type leakCase struct {
	leak func() (undo func() error)
	want string
}

func findsEach(t *testing.T, cases map[string]leakCase) {
	for name, c := range cases {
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

func TestSocketThatReplacesAnotherIsStillALeak(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	old, spare := testenv.Must(net.Listen("tcp", "127.0.0.1:0")), testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer spare.Close()
	var next net.Conn
	text := verdict(func() {
		testenv.Check(old.Close())
		next = testenv.Must(net.Dial("tcp", spare.Addr().String()))
	})
	defer next.Close()
	assert.Contains(t, text, "socket at "+next.LocalAddr().String()+" to "+spare.Addr().String())
}

func TestFirstSignalAndLookupRaiseNoAlarm(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	assert.Empty(t, verdict(func() {
		_, stop := signal.NotifyContext(t.Context(), os.Interrupt)
		stop()
		_, err := os.Open(filepath.Join(os.DevNull, "absent"))
		assert.NotEmpty(t, err.Error()) // Windows opens a file of messages for this.
		_, _ = user.Current()
	}))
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
	testenv.Until(t, "the collector has closed it, as Windows requires", func() bool { runtime.GC(); return os.Remove(asset) == nil })
}

func TestOwnedObjectsAreReportedOnceAndIgnoredWithTheirScope(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	asset := tempFile(t, "asset")
	var s *lifecycle.Scope
	leak := func() {
		s = forgetScope()
		testenv.Must(s.Add("added", testenv.Must(os.Open(asset))))
		testenv.Must(lifecycle.Own(s, "owned", testenv.Must(os.Open(asset)), (*os.File).Close))
		testenv.Must(lifecycle.OwnFD(s, "raw", testenv.OpenRaw(asset)))
	}
	assert.Contains(t, verdict(leak), "found 1 leak")
	require.NoError(t, s.Close())
	assert.Empty(t, verdict(leak, lifecycle.IgnoreScope("forgotten")))
	require.NoError(t, s.Close())
}

func TestIgnoreFile(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	log := filepath.Join(t.TempDir(), "engine.log") // On macOS and Windows this is seldom its real path.
	require.NoError(t, os.WriteFile(log, nil, 0o600))
	for pattern, ignored := range map[string]bool{log: true, filepath.Dir(log) + "/": true, "*.log": true, "*.pk3": false, "/": false} {
		var f *os.File
		text := verdict(func() { f = testenv.Must(os.Open(log)) }, lifecycle.IgnoreFile(pattern))
		require.NoError(t, f.Close())
		assert.Equal(t, ignored, text == "", pattern)
	}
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
	cmd := cat()
	cmd.Stdin = strings.NewReader("hello")
	assert.Equal(t, "hello", string(testenv.Must(cmd.Output())))
	_, _ = user.Lookup("root") // with cgo, this loads libraries
}

// Run it with -count=20 to look for false alarms.
func TestOrdinaryUseRaisesNoAlarm(t *testing.T) {
	for range max(testenv.Rounds(40)/childCost, 2) {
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
				testenv.OpenRaw(os.DevNull)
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
