//go:build linux || darwin || windows

package proc_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

var roles = map[string]func([]string){}

func TestMain(m *testing.M) {
	testenv.Play(roles)
	testenv.OverlapWaits()
	lifecycle.VerifyTestMain(m)
}

// A rig starts processes in one way of holding them.
type rig struct {
	*testing.T
	scope *lifecycle.Scope
	mode  []proc.Option
}

func newRig(t *testing.T, mode ...proc.Option) rig {
	lifecycle.AssertNoLeaks(t)
	return rig{t, lifecycle.NewTestScope(t), mode}
}

func skipUnderWine(t testing.TB, lack string) {
	if testenv.Wine {
		t.Skip("Wine 8 " + lack)
	}
}

func alive(pid any) bool {
	var n int
	testenv.Must(fmt.Sscan(fmt.Sprint(pid), &n))
	return isRunning(n)
}

func (r rig) try(cmd *exec.Cmd, opts ...proc.Option) (*proc.Process, error) {
	return proc.Start(r.scope, cmd, append(opts, r.mode...)...)
}

func (r rig) start(cmd *exec.Cmd, opts ...proc.Option) *proc.Process {
	r.Helper()
	p, err := r.try(cmd, opts...)
	require.NoError(r, err)
	return p
}

// startAndRead starts cmd, and waits for the first line of its output.
func (r rig) startAndRead(cmd *exec.Cmd, opts ...proc.Option) (*proc.Process, string) {
	r.Helper()
	out := testenv.Must(cmd.StdoutPipe())
	p := r.start(cmd, opts...)
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(r, err)
	return p, strings.TrimSpace(line)
}

func (r rig) exitError(err error) *proc.ExitError {
	r.Helper()
	var exit *proc.ExitError
	require.ErrorAs(r, err, &exit)
	return exit
}

const forever = time.Hour

func TestCloseEndsAndReapsTheGroup(t *testing.T) {
	eachMode(t, func(t rig) {
		p, pids := t.startAndRead(program("parent"), proc.Grace(forever))
		own, grandchild, _ := strings.Cut(pids, " ")
		assert.Equal(t, fmt.Sprint(p.Pid()), own)
		assert.Equal(t, 1, t.scope.Usage().Processes)

		require.NoError(t, p.Close())
		assert.True(t, isReaped(p.Pid()))
		assert.False(t, alive(grandchild))
		assert.ErrorIs(t, p.Wait(t.Context()), lifecycle.ErrClosed)
		assert.ErrorIs(t, p.Signal(os.Kill), lifecycle.ErrClosed)
	})
}

func TestExitErrorGivesCodeOrSignalAndTheEndOfStderr(t *testing.T) {
	eachMode(t, func(t rig) {
		cmd := program("ramble")
		p := t.start(cmd)
		exit := t.exitError(p.Wait(t.Context()))
		assert.Equal(t, []int{3, p.Pid(), 4096}, []int{exit.Code, exit.Pid, len(exit.Stderr)})
		assert.Regexp(t, `(?s)^`+filepath.Base(cmd.Path)+` \(pid \d+\) exited with code 3.*300000\nlast words$`, exit.Error())
		assert.ErrorIs(t, p.Signal(os.Interrupt), os.ErrProcessDone)
		assert.NoError(t, p.Close(), "it was collected")

		p, _ = t.startAndRead(program("sleep"))
		require.NoError(t, p.Signal(fatalSignal))
		assert.ErrorContains(t, p.Wait(t.Context()), fmt.Sprintf("killed by signal %d", fatalSignal))
	})
}

func TestCloseReportsACrashThatNobodyCollected(t *testing.T) {
	eachMode(t, func(t rig) {
		p := t.start(program("fail", "7", "oh no"))
		testenv.Until(t, "it exits", func() bool { return !alive(p.Pid()) })
		assert.Equal(t, "oh no\n", string(t.exitError(p.Close()).Stderr))
	})
}

func TestNormalExitEndsAGrandchildThatHoldsThePipes(t *testing.T) {
	eachMode(t, func(t rig) {
		var out bytes.Buffer
		cmd := program("abandon")
		cmd.Stdout = &out
		require.NoError(t, t.start(cmd).Wait(t.Context()))
		assert.False(t, alive(out.String()))
	})
}

func TestPipesStayReadableAfterTheExit(t *testing.T) {
	eachMode(t, func(t rig) {
		cmd := program("cat and fail")
		in, out, errs := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe()), testenv.Must(cmd.StderrPipe())
		p := t.start(cmd)
		testenv.Must(io.WriteString(in, "hello"))
		require.NoError(t, in.Close())
		assert.Error(t, p.Wait(t.Context()))
		assert.Equal(t, "hellobye\n", string(testenv.Must(io.ReadAll(io.MultiReader(out, errs)))))
	})
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestTroubleWithTheCallersStreamsNeverHangs(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	eachMode(t, func(t rig) {
		cmd := program("count")
		cmd.Stdout = failingWriter{}
		assert.ErrorIs(t, t.start(cmd).Wait(t.Context()), io.ErrShortWrite)

		silent, never := io.Pipe()
		defer never.Close()
		unread, blocked := io.Pipe()
		defer unread.Close()
		cmd = program("yes")
		cmd.Stdin, cmd.Stdout = silent, blocked
		p := t.start(cmd)
		testenv.Must(unread.Read(make([]byte, 1)))
		assert.ErrorContains(t, p.Close(), "output was dropped")
	})
}

func TestFailedStartLeavesNothing(t *testing.T) {
	eachMode(t, func(t rig) {
		dir := t.TempDir()
		lost, used := program("true"), program("true")
		lost.Dir = dir + "/missing"
		require.NoError(t, used.Run())
		cases := map[*exec.Cmd]string{
			exec.Command("no-such-program"): "install it", lost: "cmd.Dir",
			program("true", "a\x00b"): "invalid argument", used: "already been started", nil: "is nil",
		}
		maps.Copy(cases, unstartable(dir))
		for cmd, want := range cases {
			if cmd != nil && cmd != used {
				testenv.Must(cmd.StdoutPipe())
			}
			_, err := t.try(cmd)
			assert.ErrorContains(t, err, want)
		}
		_, err := t.try(program("true"), proc.Grace(-1))
		assert.ErrorContains(t, err, "zero or more")
		lifecycle.AssertEmpty(t, t.scope)

		require.NoError(t, t.scope.Close())
		cmd := program("true")
		testenv.Must(cmd.StdinPipe())
		_, err = t.try(cmd)
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	})
}

func TestEverySystemCallMayFail(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.FailEveryCall(t.T, func(s *lifecycle.Scope) error {
			cmd := program("cat")
			cmd.Stdin, cmd.Stdout = strings.NewReader("x"), io.Discard
			_, err := proc.Start(s, cmd, t.mode...)
			return err
		}, nil)
	})
}

func TestForgottenProcessIsOneLeak(t *testing.T) {
	eachMode(t, func(t rig) {
		check := lifecycle.StartCheck(lifecycle.Patience(0))
		cmd := program("sleep")
		t.start(cmd)
		report := check.Finish()
		require.Len(t, report.Leaks, 1, report)
		assert.Equal(t, []string{t.Name() + "/" + filepath.Base(cmd.Path)}, report.Leaks[0].Names)
	})
}

func TestCancelMayCloseTheProcess(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	cmd, closed := withContext(ctx, program("sleep")), make(chan error)
	r := newRig(t)
	cmd.Cancel = func() error { closed <- r.scope.Close(); return nil }
	r.start(cmd)
	cancel()
	assert.NoError(t, testenv.Recv(t, closed))
}

func TestErrorsOfTheCallersStreamsAreNotLost(t *testing.T) {
	r := newRig(t)
	cmd := program("cat")
	cmd.Stdin = iotest.ErrReader(lifecycle.ErrClosed)
	assert.ErrorIs(t, r.start(cmd).Wait(t.Context()), lifecycle.ErrClosed)

	cmd = program("complain")
	cmd.Stderr = failingWriter{}
	p, _ := r.startAndRead(cmd)
	assert.ErrorIs(t, p.Close(), io.ErrShortWrite)
}

// withContext returns cmd as exec.CommandContext would have made it.
func withContext(ctx context.Context, cmd *exec.Cmd) *exec.Cmd {
	bound := exec.CommandContext(ctx, cmd.Path, cmd.Args[1:]...)
	bound.Env = cmd.Env
	return bound
}

func TestCancelledContextEndsTheTree(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p, pids := newRig(t).startAndRead(withContext(ctx, program("parent")))
	cancel()
	assert.ErrorIs(t, p.Wait(t.Context()), context.Canceled)
	assert.False(t, slices.ContainsFunc(strings.Fields(pids), func(pid string) bool { return alive(pid) }))
}

func init() {
	roles["hog"] = func([]string) {
		mem := bytes.Repeat([]byte("x"), hogSize)
		fmt.Println("ready")
		time.Sleep(forever)
		runtime.KeepAlive(mem)
	}
	roles["wrapper"] = func(args []string) {
		cmd := testenv.Command(args[0], args[1:]...)
		cmd.Stdout = os.Stdout
		testenv.Check(cmd.Run())
	}
}

const hogSize = 16 << 20

func TestTreeMemoryCountsTheDescendants(t *testing.T) {
	testenv.Native(t)
	p, _ := newRig(t).startAndRead(testenv.Command("wrapper", "hog"))
	own, tree := testenv.Must(p.Memory()), testenv.Must(p.TreeMemory())
	assert.Positive(t, own.Private)
	assert.Greater(t, tree.Private, own.Private+hogSize)
	require.NoError(t, p.Close())
	_, err := p.TreeMemory()
	assert.ErrorIs(t, err, os.ErrProcessDone)
}
