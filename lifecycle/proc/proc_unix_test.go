//go:build linux || darwin

package proc_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// scripts are the programs of the portable tests. Unlike this binary, a shell can be started under qemu-user.
var scripts = map[string]string{
	"true":         "true",
	"sleep":        "echo ready; exec sleep 1000",
	"stubborn":     "trap '' TERM; echo ready; exec sleep 1000",
	"complain":     "echo lost >&2; echo ready; exec sleep 1000",
	"parent":       "sleep 1000 & echo $$ $!; wait",
	"abandon":      "sleep 1000 & echo $!",
	"fail":         `echo "$2" >&2; exit $1`,
	"ramble":       "seq 300000 >&2; echo last words >&2; exit 3",
	"count":        "seq 200000",
	"yes":          "exec yes",
	"cat":          "exec cat",
	"cat and fail": "cat; echo bye >&2; exit 1",
}

func program(name string, args ...string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", scripts[name], name}, args...)...)
}

const fatalSignal = syscall.SIGUSR1

func isRunning(pid int) bool {
	p, err := procfs.Stat(pid)
	return err == nil && !p.Dead()
}

func isReaped(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

func servePassedSocket() { tellPid(testenv.Must(proc.Listener())) }

// unstartable maps commands to what their errors say.
func unstartable(dir string) map[*exec.Cmd]string {
	testenv.Check(os.WriteFile(dir+"/text", []byte("no interpreter"), 0o700))
	return map[*exec.Cmd]string{
		exec.Command(dir + "/missing"): "missing: no such file", exec.Command(dir): "executable file", exec.Command(dir + "/text"): "#! line",
	}
}

func sh(script string) *exec.Cmd { return exec.Command("/bin/sh", "-c", script) }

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

func TestCmdFieldsKeepTheirMeaning(t *testing.T) {
	eachMode(t, func(t rig) {
		dir := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
		extra := testenv.Must(os.Create(dir + "/extra"))
		defer extra.Close()
		var out bytes.Buffer
		cmd := sh(`echo $0 $PWD $ONLY $HOME; cat; echo four >&4; echo err >&2; kill -0 -$$ && echo $$; for n in 0 1 2 3 4 5 6; do test -e /dev/fd/$n && echo $n; done; env | cut -d= -f1 | grep -c TENURE; true`)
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

func TestGuaranteeIsVisible(t *testing.T) {
	r := newRig(t, proc.PlainGroup())
	cmd := program("sleep")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leader := r.start(cmd)
	cmd = program("sleep")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Pid()}
	member := r.start(cmd)
	assert.Equal(t, "process group only; command only; whole tree", fmt.Sprintf("%v; %v; %v", leader.Guarantee(), member.Guarantee(), proc.WholeTree))
	require.NoError(t, member.Close())
	assert.True(t, alive(leader.Pid()))
}

func TestRunningOutOfProcessIDs(t *testing.T) {
	eachMode(t, func(t rig) {
		defer sys.Inject(func(op string) error { return map[string]error{"fork": syscall.EAGAIN}[op] })()
		_, err := t.try(sh("true"))
		assert.ErrorIs(t, err, syscall.EAGAIN)
		assert.ErrorContains(t, err, "ulimit -u")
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

func TestOtherUsesOfExecAreUndisturbed(t *testing.T) {
	eachMode(t, func(t rig) {
		plain := testenv.Go(func() error {
			for range testenv.Rounds(40) {
				var exit *exec.ExitError
				if err := sh("exit 5").Run(); !errors.As(err, &exit) || exit.ExitCode() != 5 {
					return fmt.Errorf("lost its exit status: %w", err)
				}
			}
			return nil
		})
		for range testenv.Rounds(40) {
			require.NoError(t, t.start(sh("true")).Close())
		}
		require.NoError(t, testenv.Recv(t, plain))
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

func TestCrashOnTheWayOutIsNotOurDoing(t *testing.T) {
	eachMode(t, func(t rig) {
		p, _ := t.startAndRead(sh("ulimit -c 0; trap 'kill -SEGV $$' TERM; echo ready; while :; do sleep 0.01; done"), proc.Grace(forever))
		assert.Equal(t, syscall.SIGSEGV, t.exitError(p.Close()).Signal)
	})
}

func TestBadSocketPathLeavesNothing(t *testing.T) {
	r, dir := newRig(t), shortDir(t)
	require.NoError(t, os.WriteFile(dir+"/precious", []byte("data"), 0o600))
	for want, err := range map[string]error{
		"choose another path": second(r.service(t.Context(), sh("true"), proc.UnixSocket(dir+"/precious"))),
		longestPath:           second(r.service(t.Context(), sh("true"), proc.UnixSocket(dir+strings.Repeat("x", 200)))),
		"no such file":        second(r.service(t.Context(), exec.Command(dir+"/missing"), proc.UnixSocket(dir+"/s"))),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		return second(proc.StartService(t.Context(), s, exec.Command("sleep", "1000"), proc.UnixSocket(dir+"/s")))
	}, func(bool) { assert.NoFileExists(t, dir+"/s") })
}
