//go:build !tenure_posix

package proc_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// unruly is a tree whose members ignore SIGTERM, leave the session, and fork twice.
const unruly = `trap '' TERM; sleep 1000 & setsid sleep 1000 & (setsid sh -c 'sleep 1000 &' &); echo ready; exec sleep 1000`

// mark gives cmd, and so its descendants, a variable by which to find them.
func mark(cmd *exec.Cmd) (survivors func() []int) {
	marker := fmt.Sprint("MARK=", rand.Uint64())
	cmd.Env = append(cmd.Environ(), marker)
	return func() (pids []int) {
		for _, p := range testenv.Must(procfs.Select(func(pid int) bool {
			env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			return bytes.Contains(env, []byte(marker))
		})) {
			pids = append(pids, p.PID)
		}
		return pids
	}
}

func supervisorOf(p *proc.Process) int { return testenv.Must(procfs.Stat(p.Pid())).Parent }

func TestNoDescendantSurvivesCloseOrTheCommandsExit(t *testing.T) {
	r := supervisedRig(t)
	for _, end := range []func(*proc.Process) error{
		(*proc.Process).Close,
		func(p *proc.Process) error { err := p.Signal(os.Kill); <-p.Done(); _ = p.Wait(t.Context()); return err },
		func(p *proc.Process) error { testenv.Check(unix.Kill(supervisorOf(p), unix.SIGSTOP)); return p.Close() },
		func(p *proc.Process) error { testenv.Check(unix.Kill(supervisorOf(p), unix.SIGTERM)); return p.Close() },
	} {
		cmd := sh(unruly)
		survivors := mark(cmd)
		p, _ := r.startAndRead(cmd, proc.Grace(time.Millisecond))
		assert.Equal(t, proc.WholeTree, p.Guarantee())
		testenv.Until(t, "the tree has grown", func() bool { return len(survivors()) >= 4 })
		require.NoError(t, end(p))
		assert.Empty(t, survivors())
	}
}

func TestDescendantInAnotherSessionGetsSIGTERMToo(t *testing.T) {
	p, _ := supervisedRig(t).startAndRead(sh(`setsid sh -c 'echo ready; exec sleep 1000' & wait`), proc.Grace(forever))
	require.NoError(t, testenv.Recv(t, testenv.Go(p.Close)))
}

func init() {
	roles["owner"] = func([]string) {
		s := lifecycle.NewScope("owner")
		fmt.Println("starting")
		for range 3 {
			testenv.Must(proc.Start(s, sh(unruly)))
		}
		fmt.Println("started")
		time.Sleep(forever)
	}
}

func TestNoDescendantSurvivesSIGKILLOfTheOwner(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	supervisedRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	var startUp time.Duration
	for round := range 1 + testenv.Rounds(60) {
		owner := testenv.Command("owner")
		owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		survivors, out := mark(owner), bufio.NewReader(testenv.Must(owner.StdoutPipe()))
		require.NoError(t, owner.Start())
		testenv.Must(out.ReadString('\n'))
		if began := time.Now(); round == 0 { // learn how long the start-up lasts here
			testenv.Must(out.ReadString('\n'))
			startUp = time.Since(began)
			testenv.Until(t, "the trees have grown", func() bool { return len(survivors()) >= 1+3*5 })
		} else {
			time.Sleep(time.Duration(random.Float64() * 1.5 * float64(startUp))) // the moment is the test's input
		}
		require.NoError(t, unix.Kill(owner.Process.Pid*(1-round%2*2), unix.SIGKILL)) // in odd rounds, its group
		assert.Error(t, owner.Wait())
		testenv.Until(t, fmt.Sprint("nobody survives round ", round), func() bool { return len(survivors()) == 0 })
	}
}

func TestKilledSupervisorIsAnErrorThatSaysSo(t *testing.T) {
	p, grandchild := supervisedRig(t).startAndRead(sh("sleep 1000 & echo $!; wait"))
	supervisor := supervisorOf(p)
	require.NoError(t, unix.Kill(supervisor, unix.SIGKILL))
	assert.ErrorContains(t, p.Wait(t.Context()), fmt.Sprintf("sh (pid %d) was lost: its supervisor (pid %d) was killed", p.Pid(), supervisor))
	assert.False(t, alive(p.Pid()) || alive(grandchild))
}

// Each child says when it has had its SIGTERM, and outlasts any grace period. All
// saying so shows that their periods run at the same time.
func TestStubbornChildrenOfAnUnorderedScopeShareOneGracePeriod(t *testing.T) {
	r := supervisedRig(t)
	r.scope = r.scope.Child("all", lifecycle.Unordered())
	var asked sync.WaitGroup
	for range 2 + testenv.Rounds(30) {
		cmd := sh("trap 'echo asked' TERM; echo ready; while :; do read line; done")
		testenv.Must(cmd.StdinPipe())
		out := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
		r.start(cmd, proc.Grace(forever))
		testenv.Must(out.ReadString('\n'))
		asked.Go(func() { assert.Equal(t, "asked\n", testenv.Must(out.ReadString('\n'))) })
	}
	ctx, cancel := context.WithCancel(t.Context())
	closed := testenv.Go(func() error { return r.scope.Shutdown(ctx) })
	require.NoError(t, testenv.Recv(t, testenv.Go(func() error { asked.Wait(); return nil })))
	cancel()
	if err := testenv.Recv(t, closed); err != nil {
		assert.ErrorIs(t, err, lifecycle.ErrBusy) // a slow machine may need over a second
	}
	require.NoError(t, r.scope.Close())
}

func TestSysProcAttrReachesTheCommand(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.Native(t)
		pidfd := -1
		cmd := sh("echo $(id -u) $$; exec sleep 1000")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER, PidFD: &pidfd, Credential: &syscall.Credential{Uid: 7, Gid: 7, NoSetGroups: true},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 7, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 7, HostID: os.Getegid(), Size: 1}},
		}
		out := testenv.Must(cmd.StdoutPipe())
		p, err := t.try(cmd)
		if err != nil {
			testenv.Missing(t, "user namespaces: "+err.Error())
		}
		defer func() { assert.NoError(t, unix.Close(pidfd)) }()
		assert.Equal(t, fmt.Sprintln(7, p.Pid()), testenv.Must(bufio.NewReader(out).ReadString('\n')))
		require.NoError(t, unix.PidfdSendSignal(pidfd, unix.SIGUSR2, nil, 0))
		assert.Equal(t, syscall.SIGUSR2, t.exitError(p.Wait(t.Context())).Signal)
	})
}

func TestCommandInheritsNoIgnoredSignalsFromItsSupervisor(t *testing.T) {
	want := testenv.Must(exec.Command("grep", "^Sig[IB]", "/proc/self/status").Output())
	var got bytes.Buffer
	cmd := exec.Command("grep", "^Sig[IB]", "/proc/self/status")
	cmd.Stdout = &got
	require.NoError(t, supervisedRig(t).start(cmd).Wait(t.Context()))
	assert.Equal(t, string(want), got.String())
}

func TestStrayMarkerNeverRunsTheProgram(t *testing.T) {
	supervisedRig(t)
	cmd := testenv.Command("owner")
	cmd.Env = append(cmd.Env, "TENURE_SUPERVISOR_FD=1")
	out, err := cmd.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "unset it")
}

func TestMemoryOfProcessTreeAndSnapshot(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.Native(t)
		const hog = 8 << 20
		p, _ := t.startAndRead(sh(`sh -c 'x=$(head -c ` + strconv.Itoa(hog) + ` /dev/zero | tr "\0" x); echo ready; sleep 1000; :' & wait`))
		own, tree := testenv.Must(p.Memory()), testenv.Must(p.TreeMemory())
		assert.Positive(t, own.Private)
		assert.Greater(t, own.Proportional, own.Private, "it shares libc")
		assert.Greater(t, tree.Proportional, own.Proportional+hog)
		snap := t.scope.Snapshot()
		assert.Greater(t, snap.Memory.Proportional, int64(hog))
		assert.Contains(t, snap.String(), "MiB proportional")

		require.NoError(t, p.Close())
		_, err := p.TreeMemory()
		assert.ErrorIs(t, err, os.ErrProcessDone)
	})
}

func TestProcessThatMayNotBeKilledIsAnErrorNotAHang(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process and then lose the right to signal it")
	}
	if !testenv.Alone(t, nil) {
		return
	}
	p := newRig(t, proc.PlainGroup()).start(exec.Command("sleep", "1000"), proc.Grace(0))
	require.NoError(t, syscall.Setresuid(65534, 65534, 0))
	err := p.Close()
	require.NoError(t, syscall.Setresuid(0, 0, 0))
	assert.ErrorIs(t, err, syscall.EPERM)
	require.NoError(t, unix.Kill(p.Pid(), unix.SIGKILL))
	testenv.Recv(t, p.Done())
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

const longestPath = "107 bytes"

func socketOptions(path string) []proc.Option {
	return []proc.Option{proc.UnixSocket(path), proc.UnixSocket("")}
}
