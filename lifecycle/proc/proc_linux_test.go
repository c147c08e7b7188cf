package proc_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

var roles = map[string]func([]string){}

func TestMain(m *testing.M) {
	testenv.Play(roles)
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

func eachMode(t *testing.T, test func(rig)) {
	t.Run("group", func(t *testing.T) { test(newRig(t, proc.PlainGroup())) })
	t.Run("supervised", func(t *testing.T) { test(supervisedRig(t)) })
}

func supervisedRig(t *testing.T) rig {
	testenv.Native(t)
	require.NoError(t, proc.CanSupervise())
	return newRig(t)
}

func sh(script string) *exec.Cmd { return exec.Command("/bin/sh", "-c", script) }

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

func alive(pid any) bool {
	var n int
	testenv.Must(fmt.Sscan(fmt.Sprint(pid), &n))
	p, err := procfs.Stat(n)
	return err == nil && !p.Dead()
}

const forever = time.Hour

func TestCloseEndsAndReapsTheGroup(t *testing.T) {
	eachMode(t, func(t rig) {
		p, pids := t.startAndRead(sh("sleep 1000 & echo $$ $!; wait"), proc.Grace(forever))
		own, grandchild, _ := strings.Cut(pids, " ")
		assert.Equal(t, fmt.Sprint(p.Pid()), own)
		assert.Equal(t, 1, t.scope.Usage().Processes)

		require.NoError(t, p.Close())
		assert.ErrorIs(t, syscall.Kill(p.Pid(), 0), syscall.ESRCH)
		assert.False(t, alive(grandchild))
		assert.ErrorIs(t, p.Wait(t.Context()), lifecycle.ErrClosed)
		assert.ErrorIs(t, p.Signal(os.Kill), lifecycle.ErrClosed)
	})
}

func TestGraceIsForTheWholeTree(t *testing.T) {
	eachMode(t, func(t rig) {
		saved := t.TempDir() + "/saved"
		cmd := sh(`sh -c 'trap "seq 200000 >/dev/null; echo yes >$SAVED; exit" TERM; echo ready; while :; do sleep 0.01; done' & wait`)
		cmd.Env = append(os.Environ(), "SAVED="+saved)
		p, _ := t.startAndRead(cmd, proc.Grace(forever))
		require.NoError(t, p.Close())
		assert.FileExists(t, saved)
	})
}

func TestStubbornProcessIsKilledAfterGraceOrAtTheDeadline(t *testing.T) {
	eachMode(t, func(t rig) {
		const stubborn = "trap '' TERM; echo ready; exec sleep 1000"
		p, _ := t.startAndRead(sh(stubborn), proc.Grace(time.Millisecond))
		require.NoError(t, p.Close())
		assert.Equal(t, syscall.SIGKILL, t.exitError(p.Wait(t.Context())).Signal)

		p, _ = t.startAndRead(sh(stubborn), proc.Grace(forever))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, p.Wait(ctx), context.Canceled)
		require.NoError(t, t.scope.Shutdown(ctx))
		assert.False(t, alive(p.Pid()))
	})
}

func TestStoppedProcessGetsItsSIGTERM(t *testing.T) {
	eachMode(t, func(t rig) {
		p := t.start(sh("trap 'exit 0' TERM; kill -STOP $$; while :; do sleep 0.01; done"), proc.Grace(forever))
		testenv.Until(t, "it stops", func() bool { return testenv.Must(procfs.Stat(p.Pid())).State == 'T' })
		require.NoError(t, p.Close())
		assert.NoError(t, p.Wait(t.Context()))
	})
}

func TestExitErrorGivesCodeOrSignalAndTheEndOfStderr(t *testing.T) {
	eachMode(t, func(t rig) {
		p := t.start(sh("seq 300000 >&2; echo last words >&2; exit 3"))
		exit := t.exitError(p.Wait(t.Context()))
		assert.Equal(t, []int{3, p.Pid(), 4096}, []int{exit.Code, exit.Pid, len(exit.Stderr)})
		assert.Regexp(t, `(?s)^sh \(pid \d+\) exited with code 3.*300000\nlast words$`, exit.Error())
		assert.ErrorIs(t, p.Signal(os.Interrupt), os.ErrProcessDone)
		assert.NoError(t, p.Close(), "it was collected")

		p, _ = t.startAndRead(sh("echo ready; exec sleep 1000"))
		require.NoError(t, p.Signal(syscall.SIGUSR1))
		assert.ErrorContains(t, p.Wait(t.Context()), "killed by signal 10")
	})
}

func TestCloseReportsACrashThatNobodyCollected(t *testing.T) {
	eachMode(t, func(t rig) {
		p := t.start(sh("echo oh no >&2; exit 7"))
		testenv.Until(t, "it exits", func() bool { return !alive(p.Pid()) })
		assert.Equal(t, "oh no\n", string(t.exitError(p.Close()).Stderr))

		p, _ = t.startAndRead(sh("ulimit -c 0; trap 'kill -SEGV $$' TERM; echo ready; while :; do sleep 0.01; done"), proc.Grace(forever))
		assert.Equal(t, syscall.SIGSEGV, t.exitError(p.Close()).Signal, "a crash on the way out is not our doing")
	})
}

func TestNormalExitEndsAGrandchildThatHoldsThePipes(t *testing.T) {
	eachMode(t, func(t rig) {
		var out bytes.Buffer
		cmd := sh("sleep 1000 & echo $!")
		cmd.Stdout = &out
		require.NoError(t, t.start(cmd).Wait(t.Context()))
		assert.False(t, alive(out.String()))
	})
}

func TestCmdFieldsKeepTheirMeaning(t *testing.T) {
	eachMode(t, func(t rig) {
		dir := t.TempDir()
		extra := testenv.Must(os.Create(dir + "/extra"))
		defer extra.Close()
		var out bytes.Buffer
		cmd := sh(`echo $0 $PWD $ONLY $HOME; cat; echo four >&4; echo err >&2; cut -d' ' -f6 /proc/$$/stat; for n in 0 1 2 3 4 5 6; do test -e /proc/$$/fd/$n && echo $n; done; env | cut -d= -f1 | grep -c TENURE; true`)
		cmd.Args[0], cmd.Dir, cmd.Env = "alias", dir, []string{"ONLY=this", "PATH=" + os.Getenv("PATH")}
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input\n"), &out, &out
		cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{nil, extra}, &syscall.SysProcAttr{Setsid: true}
		p := t.start(cmd)
		require.NoError(t, p.Wait(t.Context()))

		assert.Equal(t, fmt.Sprintf("alias %s this\ninput\nerr\n%d\n0\n1\n2\n4\n0\n", dir, p.Pid()), out.String())
		assert.Equal(t, "four\n", string(testenv.Must(os.ReadFile(extra.Name()))))
		assert.Equal(t, []any{"/bin/sh", p.Pid(), &out}, []any{cmd.Path, cmd.Process.Pid, cmd.Stdout})
	})
}

func TestPipesStayReadableAfterTheExit(t *testing.T) {
	eachMode(t, func(t rig) {
		cmd := sh("cat; echo bye >&2; exit 1")
		in, out, errs := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe()), testenv.Must(cmd.StderrPipe())
		p := t.start(cmd)
		testenv.Must(io.WriteString(in, "hello"))
		require.NoError(t, in.Close())
		assert.Error(t, p.Wait(t.Context()))
		assert.Equal(t, "hellobye\n", string(testenv.Must(io.ReadAll(io.MultiReader(out, errs)))))
	})
}

func TestCommandContextKeepsItsMeaning(t *testing.T) {
	eachMode(t, func(t rig) {
		for want, adjust := range map[syscall.Signal]func(*exec.Cmd){
			syscall.SIGKILL: func(*exec.Cmd) {},
			syscall.SIGUSR1: func(cmd *exec.Cmd) { cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGUSR1) } },
			0:               func(cmd *exec.Cmd) { cmd.Cancel, cmd.WaitDelay = nil, time.Millisecond },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "sleep 1000 & echo $!; wait")
			adjust(cmd)
			p, grandchild := t.startAndRead(cmd)
			cancel()
			testenv.Recv(t, p.Done())
			require.NoError(t, p.Close(), "the caller asked for it")
			err := p.Wait(t.Context())
			assert.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, cmp.Or(want, syscall.SIGKILL), t.exitError(err).Signal)
			assert.False(t, alive(grandchild))
		}
	})
}

func TestChildOutlivesTheThreadThatStartedIt(t *testing.T) {
	eachMode(t, func(t rig) {
		cmd := exec.Command("cat")
		in := testenv.Must(cmd.StdinPipe())
		var p *proc.Process
		var tid int
		for done := false; !done; { // the main thread never ends, so take another
			require.NoError(t, testenv.Recv(t, testenv.Go(func() (err error) {
				runtime.LockOSThread()
				if tid = syscall.Gettid(); tid != os.Getpid() {
					p, err = t.try(cmd)
					done = true
				}
				return err
			})))
		}
		testenv.Until(t, "the thread ends", func() bool { return syscall.Tgkill(os.Getpid(), tid, 0) != nil })
		require.NoError(t, in.Close())
		assert.NoError(t, p.Wait(t.Context()))
	})
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestTroubleWithTheCallersStreamsNeverHangs(t *testing.T) {
	eachMode(t, func(t rig) {
		cmd := exec.Command("seq", "200000")
		cmd.Stdout = failingWriter{}
		assert.ErrorIs(t, t.start(cmd).Wait(t.Context()), io.ErrShortWrite)

		silent, never := io.Pipe()
		defer never.Close()
		unread, blocked := io.Pipe()
		defer unread.Close()
		cmd = exec.Command("yes")
		cmd.Stdin, cmd.Stdout = silent, blocked
		p := t.start(cmd)
		testenv.Must(unread.Read(make([]byte, 1)))
		assert.ErrorContains(t, p.Close(), "output was dropped")
	})
}

func TestFailedStartLeavesNothing(t *testing.T) {
	eachMode(t, func(t rig) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(dir+"/text", []byte("no interpreter"), 0o700))
		lost, used := sh("true"), sh("true")
		lost.Dir = dir + "/missing"
		require.NoError(t, used.Run())
		for cmd, want := range map[*exec.Cmd]string{
			exec.Command("no-such-program"): "install it", exec.Command(dir + "/missing"): "missing: no such file",
			exec.Command(dir): "executable file", exec.Command(dir + "/text"): "#! line", lost: "cmd.Dir",
			exec.Command("true", "a\x00b"): "invalid argument", used: "already been started", nil: "is nil",
		} {
			if cmd != nil && cmd != used {
				testenv.Must(cmd.StdoutPipe())
			}
			_, err := t.try(cmd)
			assert.ErrorContains(t, err, want)
		}
		_, err := t.try(sh("true"), proc.Grace(-1))
		assert.ErrorContains(t, err, "zero or more")
		lifecycle.AssertEmpty(t, t.scope)

		require.NoError(t, t.scope.Close())
		cmd := sh("true")
		testenv.Must(cmd.StdinPipe())
		_, err = t.try(cmd)
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	})
}

func TestEverySystemCallMayFail(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.FailEveryCall(t.T, func(s *lifecycle.Scope) error {
			cmd := exec.Command("cat")
			cmd.Stdin, cmd.Stdout = strings.NewReader("x"), io.Discard
			_, err := proc.Start(s, cmd, t.mode...)
			return err
		}, nil)
	})
}

func TestOtherUsesOfExecAreUndisturbed(t *testing.T) {
	eachMode(t, func(t rig) {
		plain := testenv.Go(func() error {
			for range 40 {
				var exit *exec.ExitError
				if err := sh("exit 5").Run(); !errors.As(err, &exit) || exit.ExitCode() != 5 {
					return fmt.Errorf("lost its exit status: %w", err)
				}
			}
			return nil
		})
		for range 40 {
			require.NoError(t, t.start(sh("true")).Close())
		}
		require.NoError(t, testenv.Recv(t, plain))
	})
}

func TestForgottenProcessIsOneLeak(t *testing.T) {
	eachMode(t, func(t rig) {
		check := lifecycle.StartCheck(lifecycle.Patience(0))
		t.start(exec.Command("sleep", "1000"))
		report := check.Finish()
		require.Len(t, report.Leaks, 1, report)
		assert.Equal(t, []string{t.Name() + "/sleep"}, report.Leaks[0].Names)
	})
}

func TestCancelAfterTheExitHidesNothingAndReachesNobody(t *testing.T) {
	eachMode(t, func(t rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "exit 3")
		cmd.Cancel = func() error { t.Error("Cancel ran for a reaped process"); return nil }
		p := t.start(cmd)
		testenv.Recv(t, p.Done())
		cancel()
		assert.Equal(t, 3, t.exitError(p.Close()).Code)
		cmd.Process.Pid = os.Getpid() // as if the id had been reused
		assert.ErrorIs(t, cmd.Process.Signal(syscall.Signal(0)), os.ErrProcessDone)
	})
}

func TestCancelMayCloseTheProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd, closed := exec.CommandContext(ctx, "sleep", "1000"), make(chan error)
	r := newRig(t)
	cmd.Cancel = func() error { closed <- r.scope.Close(); return nil }
	r.start(cmd)
	cancel()
	assert.NoError(t, testenv.Recv(t, closed))
}

func TestErrorsOfTheCallersStreamsAreNotLost(t *testing.T) {
	r := newRig(t)
	cmd := exec.Command("cat")
	cmd.Stdin = iotest.ErrReader(lifecycle.ErrClosed)
	assert.ErrorIs(t, r.start(cmd).Wait(t.Context()), lifecycle.ErrClosed)

	cmd = sh("echo lost >&2; echo ready; exec sleep 1000")
	cmd.Stderr = failingWriter{}
	p, _ := r.startAndRead(cmd)
	assert.ErrorIs(t, p.Close(), io.ErrShortWrite)
}
