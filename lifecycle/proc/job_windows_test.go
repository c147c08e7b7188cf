package proc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func eachMode(t *testing.T, test func(rig)) { test(newRig(t)) }

// program has this binary play what a shell does on other systems.
func program(name string, args ...string) *exec.Cmd { return testenv.Command(name, args...) }

func init() {
	sleep := func([]string) { fmt.Println("ready"); time.Sleep(forever) }
	cat := func([]string) { testenv.Must(io.Copy(os.Stdout, os.Stdin)) }
	fail := func(args []string) {
		fmt.Fprintln(os.Stderr, args[1])
		os.Exit(int(testenv.Must(strconv.ParseInt(args[0], 0, 64))))
	}
	count := func(to io.Writer, n int) {
		w := bufio.NewWriter(to)
		for i := range n {
			fmt.Fprintln(w, i+1)
		}
		testenv.Check(w.Flush())
	}
	// The child holds its parent's stderr.
	startChild := func(flags uint32) (int, error) {
		cmd := program("sleep")
		cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{CreationFlags: flags}
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		return cmd.Process.Pid, nil
	}
	maps.Copy(roles, map[string]func([]string){
		"true": func([]string) {}, "sleep": sleep, "cat": cat, "fail": fail,
		"stubborn":     func([]string) { signal.Notify(make(chan os.Signal, 1), os.Interrupt); sleep(nil) },
		"complain":     func([]string) { fmt.Fprintln(os.Stderr, "lost"); sleep(nil) },
		"parent":       func([]string) { fmt.Println(os.Getpid(), testenv.Must(startChild(0))); time.Sleep(forever) },
		"abandon":      func([]string) { fmt.Println(testenv.Must(startChild(windows.DETACHED_PROCESS))) },
		"break away":   func([]string) { fmt.Println(startChild(windows.CREATE_BREAKAWAY_FROM_JOB)) },
		"ramble":       func([]string) { count(os.Stderr, 300000); fail([]string{"3", "last words"}) },
		"count":        func([]string) { count(os.Stdout, 200000) },
		"yes":          func([]string) { count(os.Stdout, math.MaxInt) },
		"cat and fail": func([]string) { cat(nil); fail([]string{"1", "bye"}) },
	})
	roles["owner"] = func([]string) {
		cmd := program("parent")
		out := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
		testenv.Must(proc.Start(lifecycle.NewScope("owner"), cmd))
		fmt.Print(testenv.Must(out.ReadString('\n')))
		time.Sleep(forever)
	}
	roles["save"] = func(args []string) {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, os.Interrupt)
		fmt.Println("ready")
		<-asked
		testenv.Check(os.WriteFile(args[0], nil, 0o600))
	}
}

const fatalSignal = syscall.SIGKILL

func isRunning(pid int) bool {
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer func() { testenv.Check(windows.CloseHandle(h)) }()
	return testenv.Must(windows.WaitForSingleObject(h, 0)) != windows.WAIT_OBJECT_0
}

func isReaped(pid int) bool { return !isRunning(pid) }

// unstartable maps commands to what their errors say.
func unstartable(dir string) map[*exec.Cmd]string {
	extra := program("true")
	extra.ExtraFiles = []*os.File{os.Stdin}
	return map[*exec.Cmd]string{exec.Command(filepath.Join(dir, "missing.exe")): "missing.exe", extra: "AdditionalInheritedHandles"}
}

// servePassedSocket is tellPid. Under Wine 8 it accepts as a C program would, since net.FileListener always fails there.
func servePassedSocket() {
	if !testenv.Wine {
		tellPid(testenv.Must(proc.Listener()))
	}
	socket, reply := testenv.Must(strconv.Atoi(os.Getenv("TENURE_LISTEN_HANDLE"))), []byte(strconv.Itoa(os.Getpid()))
	for accept := windows.NewLazySystemDLL("ws2_32.dll").NewProc("accept"); ; {
		conn, _, _ := accept.Call(uintptr(socket), 0, 0)
		testenv.Check(windows.WSASend(windows.Handle(conn), &windows.WSABuf{Len: uint32(len(reply)), Buf: &reply[0]}, 1, new(uint32), 0, nil, nil))
		testenv.Check(windows.Closesocket(windows.Handle(conn)))
	}
}

func socketOptions(string) []proc.Option { return nil }

func TestWhatWindowsHasAndLacksIsSaid(t *testing.T) {
	r := newRig(t)
	assert.NoError(t, proc.CanSupervise())
	p := r.start(program("sleep"), proc.PlainGroup())
	assert.Equal(t, proc.WholeTree, p.Guarantee())
	assert.ErrorIs(t, p.Signal(syscall.SIGTERM), errors.ErrUnsupported)
	assert.ErrorIs(t, second(r.service(t.Context(), program("sleep"), proc.UnixSocket("s"))), errors.ErrUnsupported)
}

func TestNoDescendantSurvivesTheKillingOfTheOwner(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	owner := program("owner")
	out := bufio.NewReader(testenv.Must(owner.StdoutPipe()))
	require.NoError(t, owner.Start())
	pids := strings.Fields(testenv.Must(out.ReadString('\n')))
	assert.True(t, alive(pids[0]) && alive(pids[1]))
	require.NoError(t, owner.Process.Kill())
	assert.Error(t, owner.Wait())
	testenv.Until(t, "nobody survives", func() bool { return !alive(pids[0]) && !alive(pids[1]) })
}

func TestNoDescendantCanBreakAway(t *testing.T) {
	p, answer := newRig(t).startAndRead(program("break away"))
	require.NoError(t, p.Wait(t.Context()))
	pid, _, _ := strings.Cut(answer, " ")
	assert.True(t, pid == "0" || !alive(pid), answer) // Windows refuses to start it, and Wine may keep it in the job.
}

func TestExceptionIsGivenByItsStatus(t *testing.T) {
	p := newRig(t).start(program("fail", "0xc0000005", ""))
	assert.ErrorContains(t, p.Wait(t.Context()), "exited with code 0xc0000005")
}

func TestCloseAsksWithCtrlBreakWhereThereIsAConsole(t *testing.T) {
	skipUnderWine(t, "cannot send Ctrl-Break")
	if !testenv.Alone(t, func(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW} }) {
		return
	}
	saved := filepath.Join(t.TempDir(), "saved")
	p, _ := newRig(t).startAndRead(program("wrapper", "save", saved), proc.Grace(forever))
	require.NoError(t, p.Close())
	assert.FileExists(t, saved)
}

func TestCommandThatCannotBeAskedGetsNoGrace(t *testing.T) {
	r, cmd := newRig(t), program("stubborn")
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	p, _ := r.startAndRead(cmd, proc.Grace(forever))
	require.NoError(t, testenv.Recv(t, testenv.Go(p.Close)))
	assert.Equal(t, syscall.SIGKILL, r.exitError(p.Wait(t.Context())).Signal)
}

func TestWaitEndsThoughAStrangerHoldsThePipe(t *testing.T) {
	r, cmd := newRig(t), program("lend stderr", strconv.Itoa(os.Getpid()))
	p, handle := r.startAndRead(cmd)
	defer func() { assert.NoError(t, windows.CloseHandle(windows.Handle(testenv.Must(strconv.Atoi(handle))))) }()
	assert.Equal(t, "last words\n", string(r.exitError(p.Wait(t.Context())).Stderr))
}

func init() {
	roles["lend stderr"] = func(args []string) {
		to := testenv.Must(windows.OpenProcess(windows.PROCESS_DUP_HANDLE, false, uint32(testenv.Must(strconv.Atoi(args[0])))))
		var lent windows.Handle
		testenv.Check(windows.DuplicateHandle(windows.CurrentProcess(), windows.Stderr, to, &lent, 0, false, windows.DUPLICATE_SAME_ACCESS))
		fmt.Println(lent)
		roles["fail"]([]string{"1", "last words"})
	}
}
