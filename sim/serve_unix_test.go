//go:build linux || darwin

package sim_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
	"github.com/tenure/tenure/sim/internal/bridge"
)

// The tests in python/tests have the real client. These need no Python.

var serving = map[string]func([]string){
	"serve":   func([]string) { sim.Serve(walker) },
	"nothing": func([]string) { sim.Serve() },
	"twice":   func([]string) { sim.Serve(walker, walker) },
	"nil":     func([]string) { sim.Serve(walker, nil) },
	"zero":    func([]string) { sim.Serve(new(sim.Kind[int, int, int])) },
}

// A client plays Python's part.
type client struct {
	t       *testing.T
	program *exec.Cmd
	stderr  strings.Builder
	control *net.UnixConn
	fds     []int

	started                bridge.Started
	exchange, observations []byte
	header                 *bridge.Header
	last                   bridge.Request
}

// connect starts a role, and sends it a Start.
func connect(t *testing.T, role, start string) *client {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	a, b, err := sys.Socketpair()
	require.NoError(t, err)
	ours, theirs := os.NewFile(uintptr(a), "ours"), os.NewFile(uintptr(b), "theirs")
	defer ours.Close()
	defer theirs.Close()
	c := &client{t: t, program: testenv.Command(role), control: testenv.Must(net.FileConn(ours)).(*net.UnixConn)}
	c.program.Env, c.program.ExtraFiles, c.program.Stderr = append(c.program.Env, bridge.EnvVar+"=3"), []*os.File{theirs}, &c.stderr
	require.NoError(t, c.program.Start())
	t.Cleanup(c.close)
	require.NoError(t, c.control.SetDeadline(time.Now().Add(testenv.Hang)))

	lines := bufio.NewReader(c)
	assert.JSONEq(t, `{"version": 1}`, testenv.Must(lines.ReadString('\n')))
	fmt.Fprintln(c.control, start)
	var started struct {
		bridge.Started
		Action      json.RawMessage `json:"action"`
		Observation json.RawMessage `json:"observation"`
		Info        json.RawMessage `json:"info"`
	}
	require.NoError(t, json.Unmarshal(testenv.Must(lines.ReadBytes('\n')), &started))
	if c.started = started.Started; started.Failure == nil {
		assert.Contains(t, string(started.Info), `{"name":"Even","type":"|b1",`)
		c.exchange, c.observations = c.mapped(c.fds[2]), c.mapped(c.fds[3])
		c.header = &layout.Cast[bridge.Header](c.exchange, 1)[0]
	}
	return c
}

func served(t *testing.T, workers int, mode sim.ResetMode) *client {
	c := connect(t, "serve", fmt.Sprintf(`{"version": 1, "kind": "walk", "envs": 2, "workers": %d, "mode": %d}`, workers, mode))
	require.Nil(t, c.started.Failure)
	copy(column[uint64](c, "new_seeds"), []uint64{10, 11})
	require.Nil(t, c.reset(bridge.Seeded, bridge.Seeded))
	return c
}

func (c *client) Read(p []byte) (int, error) {
	oob := make([]byte, sys.RightsSpace)
	n, oobn, _, _, err := c.control.ReadMsgUnix(p, oob)
	c.fds = append(c.fds, sys.ParseRights(oob[:oobn])...)
	return max(n, 0), err
}

func (c *client) mapped(fd int) []byte {
	memory := testenv.Must(sys.Map(fd, 0, int(testenv.Must(sys.Fstat(fd)).Size), sys.ReadWrite, sys.Shared))
	c.t.Cleanup(func() { assert.NoError(c.t, sys.Unmap(memory)) })
	return memory
}

// hangUp returns how the program ends.
func (c *client) hangUp() error {
	_ = c.control.Close()
	return testenv.Recv(c.t, testenv.Go(c.program.Wait))
}

func (c *client) close() {
	if c.program.ProcessState == nil {
		assert.NoError(c.t, c.hangUp(), &c.stderr)
	}
	for _, fd := range c.fds {
		assert.NoError(c.t, sys.Close(fd))
	}
}

func column[T any](c *client, name string) []T {
	return layout.Cast[T](c.exchange[c.started.Columns[name]:], 2)
}

func (c *client) request(op bridge.Op) {
	c.last = (c.last>>8+1)<<8 | bridge.Request(op)
	c.header.Asked.Store(uint32(c.last))
	if c.header.ProgramAsleep.Load() != 0 {
		testenv.Must(syscall.Write(c.fds[0], []byte{0}))
	}
}

func (c *client) answered() bool { return c.header.Answered.Load() == uint32(c.last) }

func (c *client) await() (reply bridge.Reply) {
	for c.header.PythonAsleep.Store(1); !c.answered(); {
		require.Equal(c.t, 1, testenv.Recv(c.t, c.awaitWakeup()), "the program has gone")
	}
	c.header.PythonAsleep.Store(0)
	if text := make([]byte, c.header.Length); len(text) > 0 {
		testenv.Must(syscall.Pread(c.fds[1], text, 0))
		require.NoError(c.t, json.Unmarshal(text, &reply))
	}
	return reply
}

// awaitWakeup delivers the length of the next message on the wake-up socket.
func (c *client) awaitWakeup() <-chan int {
	length := make(chan int, 1)
	go func() {
		var n int
		_ = sys.Call("read", func() (err error) { n, err = syscall.Read(c.fds[0], []byte{0}); return err })
		length <- n
	}()
	return length
}

func (c *client) ask(op bridge.Op, actions ...int32) *bridge.Failure {
	copy(column[int32](c, "actions"), actions)
	c.request(op)
	return c.await().Failure
}

func (c *client) reset(chosen ...uint8) *bridge.Failure {
	copy(column[uint8](c, "chosen"), chosen)
	return c.ask(bridge.OpReset)
}

func (c *client) call(text string) bridge.Reply {
	require.NoError(c.t, sys.WriteAt(c.fds[1], []byte(text), 0))
	c.header.Length = uint32(len(text))
	c.request(bridge.OpCall)
	return c.await()
}

func TestServedBatchGivesWhatABatchDoes(t *testing.T) {
	for _, n := range []int{0, 2} {
		c, b := served(t, n, sim.SameStep), started(t, 2, settings{}, sim.AutoReset(sim.SameStep))
		for range 10 {
			copy(b.Actions(), []int32{1, 2})
			require.NoError(t, b.Step(t.Context()))
			require.Nil(t, c.ask(bridge.OpStep, 1, 2))
			for i, got := range layout.Cast[frame](c.observations, 2) {
				outcome := sim.Outcome{Reward: column[float64](c, "rewards")[i], Terminated: column[bool](c, "terminated")[i], Truncated: column[bool](c, "truncated")[i]}
				assert.Equal(t,
					[]any{b.Observation(i)[0].Sum, b.Outcome(i), b.Seed(i), walkInfo.Of(b, i)},
					[]any{got.Sum, outcome, column[uint64](c, "seeds")[i], column[progress](c, "infos")[i]})
				if outcome.Done() {
					assert.Equal(t, b.FinalObservation(i)[0].Sum, column[frame](c, "finals")[i].Sum)
					assert.Equal(t, walkInfo.Final(b, i), column[progress](c, "final_infos")[i])
				}
			}
		}
	}
}

func TestServedFailureNamesItsEnvironmentsAndTheWorkersEnd(t *testing.T) {
	c := served(t, 2, sim.NextStep)
	f := c.ask(bridge.OpStep, fail, crash)
	assert.Equal(t, []int{0, 1}, f.Envs)
	assert.EqualValues(t, syscall.SIGABRT, f.Signal)
	assert.Contains(t, f.Output, "engine: assertion failed")
	require.Nil(t, c.reset(0, bridge.Chosen))
	assert.Equal(t, []bool{true, false}, column[bool](c, "failed"))
	assert.Contains(t, c.ask(99).Message, "no request 99")
}

func TestServedMethods(t *testing.T) {
	c := served(t, 1, sim.NextStep)
	assert.Contains(t, c.started.Methods, "level")
	assert.Zero(t, c.call(`{"method": "level", "env": 1, "argument": 5, "lasting": true}`))
	assert.EqualValues(t, 5, c.call(`{"method": "level", "env": 1, "argument": 6}`).Result)
	assert.True(t, c.call(`{"method": "level", "argument": "high"}`).Failure.Invalid)
	for call, words := range map[string]string{
		`{"method": "level", "argument": -1}`: "EOF",
		`{"method": "level", "env": 2}`:       "no environment 2",
		`{"method": "fly"}`:                   "sim.DefineMethod",
		`{"method"`:                           "JSON",
	} {
		assert.Contains(t, c.call(call).Failure.Message, words)
	}
}

func TestServedResultsWaitUntilPythonHasTakenThem(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	c := served(t, 2, sim.NextStep)
	c.header.Count = 1
	require.Nil(t, c.ask(bridge.OpSend, hang, 3))
	for range 2 {
		require.Nil(t, c.ask(bridge.OpReceive))
		assert.Equal(t, []bool{false, true}, column[bool](c, "ready"))
	}
	for _, op := range []bridge.Op{bridge.OpSend, bridge.OpStep} {
		assert.Contains(t, c.ask(op, 0, 0).Message, "call recv until")
	}
}

func TestServedRequestCanBeCancelled(t *testing.T) {
	c := served(t, 2, sim.NextStep)
	require.Nil(t, c.ask(bridge.OpSend, hang, 0))
	c.request(bridge.OpReset)
	testenv.Until(t, "the reset has been cancelled", func() bool {
		fmt.Fprintf(c.control, "{\"request\": %d}\n", c.last)
		return c.answered()
	})
	assert.Contains(t, c.await().Failure.Message, "canceled")
	require.Nil(t, c.reset(bridge.Chosen, bridge.Chosen))
	assert.Nil(t, c.ask(bridge.OpStep, 0, 0))
}

func TestServeEndsWithPythonAndNotWithASignal(t *testing.T) {
	testenv.Parallel(t)
	for name, n := range map[string]int{"in process": 0, "in workers": 2} {
		t.Run(name, func(t *testing.T) {
			if !testenv.Aside(t) {
				return
			}
			c := served(t, n, sim.NextStep)
			for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
				require.NoError(t, c.program.Process.Signal(signal))
			}
			require.Nil(t, c.ask(bridge.OpStep, 0, 0))
			column[int32](c, "actions")[0] = hang
			c.request(bridge.OpStep)
			err := c.hangUp()
			if n == 0 {
				assert.Contains(t, c.stderr.String(), "still at work")
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestServeTellsPythonWhyItCannotStart(t *testing.T) {
	for start, words := range map[string]string{
		`{"version": 2, "kind": 7}`:                             "speaks version 2 of Tenure's protocol, and this program version 1",
		`{"version": 1, "kind": "run"}`:                         `no kind "run"; it serves ["walk"]`,
		`{"version": 1, "kind": "walk", "config": {"leak": 1}}`: "config.Leak is 1",
		`{"version": 1, "kind": "walk"}`:                        "0 environments",
	} {
		assert.Contains(t, connect(t, "serve", start).started.Failure.Message, words)
	}
	assert.Contains(t, connect(t, "twice", `{"version": 1}`).started.Failure.Message, "two kinds")
}

func TestServeSaysWhatIsWrongWithoutPython(t *testing.T) {
	checked(t)
	for _, c := range []struct{ role, variable, words string }{
		{"serve", "", `serves ["walk"] to Python; start it there, with tenure.make_vec(`},
		{"serve", bridge.EnvVar + "=0", "names no socket"},
		{"serve", bridge.EnvVar + "=yes", "names no socket"},
		{"nothing", "", "nothing to serve"},
		{"twice", "", "two kinds"},
		{"nil", "", "nil or zero"},
		{"zero", "", "nil or zero"},
	} {
		cmd := testenv.Command(c.role)
		cmd.Env = append(cmd.Env, c.variable)
		out, err := cmd.CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(out), c.words)
	}
}
