//go:build !tenure_posix

package leakcheck_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// A leash is a pipe that processes read until it is cut, so that none outlives its test.
type leash struct{ r, w *os.File }

// awaitCut is a shell command that waits for the leash to be cut.
const awaitCut = "cat <&3 >/dev/null 2>&1"

func newLeash(t *testing.T) leash {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return leash{r, w}
}

func (l leash) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.ExtraFiles = []*os.File{l.r}
	return cmd
}

// launch runs a script that prints a pid, and waits until that process runs the program.
func launch(t *testing.T, cmd *exec.Cmd, program string) int {
	pid := testenv.Must(strconv.Atoi(strings.TrimSpace(string(testenv.Must(cmd.Output())))))
	awaitProgram(t, pid, program)
	return pid
}

func awaitProgram(t *testing.T, pid int, program string) {
	testenv.Until(t, "the exec", func() bool {
		p, err := procfs.Stat(pid)
		return err == nil && p.State == 'S' && strings.HasPrefix(p.Command(), program)
	})
}

func awaitExit(t *testing.T, pid int) {
	testenv.Until(t, "the exit", func() bool {
		p, err := procfs.Stat(pid)
		return err != nil || p.Dead()
	})
}

func TestOrphanIsFoundWithTheLineThatLaunchedIt(t *testing.T) {
	for _, prefix := range []string{"", "env -i setsid "} {
		t.Run(prefix, func(t *testing.T) {
			l := newLeash(t)
			runtime.GC() // The command lines of earlier tests would make the clue ambiguous.
			var pid int
			text := verdict(func() { pid = launch(t, l.shell(prefix+awaitCut+" & echo $!"), "cat") })
			assert.Contains(t, text, fmt.Sprintf("1 orphaned process still running\n    cat (pid %d)", pid))
			assert.Contains(t, text, "found 1 leak")
			assert.Contains(t, text, "leakcheck_test.launch (")
			assert.Empty(t, verdict(func() { testenv.Check(exec.Command("true").Run()) }), "a later test is not blamed")
			assert.Empty(t, verdict(func() { launch(t, l.shell(awaitCut+" & echo $!"), "cat") }, lifecycle.IgnoreFile("cat")))
		})
	}
}

func TestOrphanThatHasExitedIsNoLeakEvenBeforeInitReapsIt(t *testing.T) {
	l := newLeash(t)
	assert.Empty(t, verdict(func() {
		pid := launch(t, l.shell(awaitCut+" & echo $!"), "cat")
		testenv.Check(unix.Kill(pid, unix.SIGKILL))
		awaitExit(t, pid)
	}))
}

func TestOrphanOfAnotherUserIsFound(t *testing.T) {
	l := newLeash(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	assert.Contains(t, verdict(func() {
		cmd := l.shell(awaitCut + " & echo $!")
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		launch(t, cmd, "cat")
	}), "1 orphaned process")
}

// firstPID starts a command, by start, and returns the first pid that it prints.
func firstPID(cmd *exec.Cmd, start func() error) int {
	r, w, err := os.Pipe()
	testenv.Check(err)
	defer r.Close()
	defer w.Close()
	cmd.Stdout = w
	testenv.Check(start())
	return testenv.Must(strconv.Atoi(strings.TrimSpace(testenv.Must(bufio.NewReader(r).ReadString('\n')))))
}

func TestProcessesBelowALeakedOneArePartOfIt(t *testing.T) {
	l := newLeash(t)
	const parent = awaitCut + " & echo $!; wait"
	child, orphan := l.shell(parent), l.shell("("+parent+") &")
	for want, c := range map[string]struct {
		cmd   *exec.Cmd
		start func() error
	}{"1 child process": {child, child.Start}, "1 orphaned process": {orphan, orphan.Run}} {
		var pid int
		text := verdict(func() {
			pid = firstPID(c.cmd, c.start)
			awaitProgram(t, pid, "cat")
		})
		assert.Contains(t, text, "found 1 leak")
		assert.Contains(t, text, want)
		assert.Contains(t, text, fmt.Sprintf("with: cat (pid %d)", pid))
	}
	require.NoError(t, l.w.Close())
	require.NoError(t, child.Wait())
}

func TestOrphanOfAnOwnedProcessIsReportedAsItsScope(t *testing.T) {
	l := newLeash(t)
	var s *lifecycle.Scope
	text := verdict(func() {
		s = forgetScope()
		cmd := l.shell("pid=$(" + awaitCut + " & echo $!); echo $pid; exec " + awaitCut)
		firstPID(cmd, func() error { _, err := proc.Start(s, cmd); return err })
	})
	defer s.Close()
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "1 scope left open")
}

func TestWhatAnOlderChildForksIsNotBlamedOnTheTest(t *testing.T) {
	l := newLeash(t)
	server := l.shell("read _; pid=$(" + awaitCut + " & echo $!); echo $pid; exec " + awaitCut)
	in, out := testenv.Must(server.StdinPipe()), testenv.Must(server.StdoutPipe())
	require.NoError(t, server.Start())
	assert.Empty(t, verdict(func() {
		testenv.Must(io.WriteString(in, "\n"))
		testenv.Must(bufio.NewReader(out).ReadString('\n'))
		testenv.Check(exec.Command("true").Run())
	}))
	require.NoError(t, l.w.Close())
	require.NoError(t, server.Wait())
}

func init() {
	roles["orphan under a check"] = func([]string) {
		lifecycle.StartCheck()
		cmd := leash{r: os.NewFile(3, "leash")}.shell(awaitCut + " & echo $!")
		cmd.Stdout = os.Stdout
		testenv.Check(cmd.Run())
	}
}

func TestDescendantThatRunsChecksKeepsOurMark(t *testing.T) {
	l := newLeash(t)
	if isMarkedByAnAncestor {
		t.Skip("an ancestor's check has taken one of the two limits")
	}
	cmd := testenv.Command("orphan under a check")
	cmd.ExtraFiles = []*os.File{l.r}
	assert.Contains(t, verdict(func() { launch(t, cmd, "cat") }), "1 orphaned process")
}

var isMarkedByAnAncestor = lockLimit().Cur != unix.RLIM_INFINITY

func lockLimit() (limit unix.Rlimit) {
	testenv.Check(unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &limit))
	return limit
}

func init() {
	roles["limits around a check"] = func([]string) {
		before := testenv.Must(os.ReadFile("/proc/self/limits"))
		outer, inner := lifecycle.StartCheck(), lifecycle.StartCheck()
		outer.Finish()
		inner.Finish()
		fmt.Println(string(before) == string(testenv.Must(os.ReadFile("/proc/self/limits"))))

		testenv.Check(unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: 9, Max: 9}, nil))
		testenv.Check(unix.Prlimit(0, unix.RLIMIT_RSS, &unix.Rlimit{Cur: 1 << 30, Max: 1 << 30}, nil))
		check := lifecycle.StartCheck()
		testenv.Check(exec.Command("true").Run())
		fmt.Println(check.Finish(), lockLimit())
	}
}

func TestLimitIsRestoredAndALackOfRoomIsNoted(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	out := string(testenv.Must(testenv.Command("limits around a check").Output()))
	assert.Regexp(t, `(?s)^true\nno leaks, but.*orphaned processes were not checked: the limit on file locks.*\{9 9\}`, out)
}

func TestOrphansThatPileUpAreGrowthAndBriefOnesAreNot(t *testing.T) {
	l := newLeash(t)
	report := testenv.Must(lifecycle.CheckGrowth(func() { testenv.Check(l.shell("true &").Run()) }, lifecycle.Steps(16)))
	assert.NotContains(t, report.String(), "orphaned")
	report = testenv.Must(lifecycle.CheckGrowth(func() { launch(t, l.shell(awaitCut+" & echo $!"), "cat") }, lifecycle.Steps(16)))
	assert.Contains(t, report.String(), "each step adds 1 orphaned process")
}
