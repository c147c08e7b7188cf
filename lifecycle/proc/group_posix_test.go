//go:build darwin || (linux && tenure_posix)

package proc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func eachMode(t *testing.T, test func(rig)) { test(newRig(t)) }

const longestPath = "103 bytes"

func socketOptions(path string) []proc.Option { return []proc.Option{proc.UnixSocket(path)} }

func TestWhatMacOSLacksIsSaid(t *testing.T) {
	r := newRig(t)
	assert.ErrorIs(t, proc.CanSupervise(), errors.ErrUnsupported)
	assert.Equal(t, proc.GroupOnly, r.start(program("sleep")).Guarantee())
	for _, path := range []string{"", "@name"} {
		assert.ErrorIs(t, second(r.service(t.Context(), program("sleep"), proc.UnixSocket(path))), errors.ErrUnsupported)
	}
}

func init() {
	// Every process of the owner's trees has its stdout, and so that ends only when all are dead.
	roles["owner"] = func(args []string) {
		s := lifecycle.NewScope("owner")
		fmt.Println("starting")
		for range 3 {
			cmd := sh("trap '' TERM; sleep 1000 & kill -TERM 0; echo grown; exec sleep 1000")
			switch args[0] {
			case "in a session":
				cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			case "that leave the group":
				cmd = testenv.Command("leave")
			}
			cmd.Stdout = os.Stdout
			testenv.Must(proc.Start(s, cmd))
		}
		fmt.Println("started")
		time.Sleep(forever)
	}
	roles["leave"] = func([]string) {
		testenv.Check(syscall.Setpgid(0, 0))
		cmd := exec.Command("sleep", "1000")
		cmd.Stdout = os.Stdout
		testenv.Check(cmd.Start())
		fmt.Println("grown")
		time.Sleep(forever)
	}
}

// killOwner kills an owner of such commands once moment returns, and waits for the end of all that it has started.
func killOwner(t *testing.T, commands string, moment func(out *bufio.Reader)) {
	owner := testenv.Command("owner", commands)
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out := bufio.NewReader(testenv.Must(owner.StdoutPipe()))
	require.NoError(t, owner.Start())
	testenv.Must(out.ReadString('\n'))
	moment(out)
	require.NoError(t, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL))
	require.NoError(t, testenv.Recv(t, testenv.Go(func() error { return second(io.Copy(io.Discard, out)) })))
	assert.Error(t, owner.Wait())
}

func TestNoMemberOfAGroupSurvivesSIGKILLOfTheOwner(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var startUp time.Duration
	for _, commands := range []string{"that leave the group", "in a session", "as they come"} {
		killOwner(t, commands, func(out *bufio.Reader) {
			began := time.Now()
			for range 1 + 3 {
				testenv.Must(out.ReadString('\n'))
			}
			startUp = time.Since(began)
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range testenv.Rounds(100) {
		moment := time.Duration(random.Float64() * float64(startUp)) // It is the test's input.
		killOwner(t, "as they come", func(*bufio.Reader) { time.Sleep(moment) })
	}
}

func TestCommandThatComesToLeadAGroupIsEndedWithIt(t *testing.T) {
	p, _ := newRig(t).startAndRead(testenv.Command("leave"), proc.Grace(forever))
	members := testenv.Must(procfs.Group(p.Pid()))
	require.Len(t, members, 2)
	require.NoError(t, p.Close())
	assert.False(t, alive(members[0].PID) || alive(members[1].PID))
}

func TestPortThatAnotherProcessAlsoListensOnIsGivenUp(t *testing.T) {
	r, starts := newRig(t), 0
	svc := testenv.Must(proc.StartOnPort(t.Context(), r.scope, func(port int) *exec.Cmd {
		if starts++; starts == 1 {
			rival, err := net.Listen("tcp", fmt.Sprint("[::1]:", port))
			if err != nil {
				t.Skip("this test needs IPv6 on loopback: ", err)
			}
			testenv.Must(r.scope.Add("rival", rival))
		}
		return testenv.Command("port server", strconv.Itoa(port))
	}))
	assert.Equal(t, 2, starts)
	assert.NoError(t, answers(t.Context(), svc))
}
