//go:build linux && (amd64 || arm64)

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// checkExit reads the report of the fixture that drops two things and keeps one.
func (m *module) checkExit(file string) (rank *int) {
	m.Helper()
	var exit struct {
		Version int
		Rank    *int
		Lost    lifecycle.Report
		Held    []lifecycle.Leak
	}
	require.NoError(m, json.Unmarshal([]byte(m.read(file)), &exit))
	require.NoError(m, os.Remove(m.dir+"/"+file))
	marked := m.marked("main.go")
	assert.Equal(m, 1, exit.Version)
	assert.Equal(m, marked["drop"], m.places(exit.Lost.Leaks))
	assert.Equal(m, []string{strings.Replace(marked["main"][0], "held", "descriptor", 1)}, m.places(exit.Held))
	return exit.Rank
}

func TestRunKeepsStreamsAndExitCode(t *testing.T) {
	m := newModule(t, "program", "1.16")
	before := m.files()
	cmd := m.command(command, "run", "-patience=0", "-report=exit.json", ".", "exit", "-h", "a b")
	cmd.Stdin = strings.NewReader("input")
	o := outcomeOf(cmd)
	require.Equal(t, 7, o.code, o)
	assert.Equal(t, "input", o.stdout)
	assert.Regexp(t, `(?s)^arguments: \[exit -h a b\]\ntenure: at exit, found 2 leaks.*still held at exit.*go.mod, made by main.main`, o.stderr)
	assert.Nil(t, m.checkExit("exit.json"))

	m.expect(0, "run", "-patience=0", "-report=exit.json", "main.go", "return")
	m.checkExit("exit.json")
	assert.Contains(t, m.expect(0, "run", ".", "clean").stderr, "tenure: at exit, no leaks\n")
	assert.Equal(t, before, m.files())
}

func TestRunLeavesTheProgramsOwnEndAsItIs(t *testing.T) {
	testenv.Slow(t)
	m := newModule(t, "program", "1.16")
	assert.Contains(t, m.expect(2, "run", ".", "deadlock").stderr, "all goroutines are asleep")
	assert.Contains(t, m.expect(0, "run", "-patience=0", ".", "close").stderr, "tenure: at exit")
	assert.Empty(t, m.read("data"))
}

func TestRunReportsOnASignal(t *testing.T) {
	m := newModule(t, "program", "1.16")
	for _, c := range []struct {
		way    string
		signal syscall.Signal
		want   string
	}{{"wait", syscall.SIGINT, "signal: interrupt"}, {"wait", syscall.SIGTERM, "signal: terminated"}, {"handle", syscall.SIGINT, "handled\nexit status 0"}} {
		// A shell starts its background jobs with SIGINT ignored, and that is inherited.
		cmd := m.command("env", "--default-signal", command, "run", "-patience=0", "-report=exit.json", ".", c.way)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		testenv.Must(cmd.StdinPipe())
		stdout := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
		require.NoError(t, cmd.Start())
		ready, _ := stdout.ReadString('\n')
		assert.NoError(t, cmd.Process.Signal(c.signal))
		rest := testenv.Must(io.ReadAll(stdout))
		_ = cmd.Wait()
		require.Equal(t, "ready\n"+c.want, ready+string(rest)+cmd.ProcessState.String(), stderr.String())
		assert.Equal(t, 1, strings.Count(stderr.String(), "tenure: at exit"))
		m.checkExit("exit.json")
	}
}

func TestRunLabelsEachRank(t *testing.T) {
	testenv.Slow(t)
	if _, err := exec.LookPath("mpirun"); err != nil {
		testenv.Missing(t, "mpirun (Debian: openmpi-bin)")
	}
	m := newModule(t, "program", "1.16")
	m.env = append(m.env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
		"OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_plm_rsh_agent=false", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
	o := outcomeOf(m.command("mpirun", "-n", "2", command, "run", "-patience=0", "-report=exit.json", ".", "return"))
	require.Equal(t, 0, o.code, o)
	assert.Contains(t, o.stderr, "[rank 0] tenure: at exit, found 2 leaks")
	assert.Contains(t, o.stderr, "[rank 1] still held at exit")
	assert.Equal(t, 0, *m.checkExit("exit.0.json"))
	assert.Equal(t, 1, *m.checkExit("exit.1.json"))
}

func TestRunTellsLostCBlocksFromHeldOnes(t *testing.T) {
	testenv.Slow(t)
	needsC(t)
	m := newModule(t, "", "1.21")
	m.write("main.go", `package main
import "C"
var kept *C.char
func main() {
	kept = C.CString("kept")
	C.CString("lost")
}`)
	assert.Regexp(t, `(?s)^tenure: at exit, found 1 leak .*main.go:6\).*still held at exit, which is no leak:\n    1 C heap block \(5 B\).*main.go:5\)\n$`,
		m.expect(0, "run", "-patience=0", ".").stderr)
}

func TestRunSaysWhatDoesNotBuild(t *testing.T) {
	m := newModule(t, "", "1.21")
	m.write("main.go", "package main\n\nfunc main() { missing() }\n")
	assert.Regexp(t, `undefined: missing\ntenure: \. does not build, so it was not run\n$`, m.expect(failed, "run", ".").stderr)
	assert.Regexp(t, `^tenure: \./absent does not build: .*\n$`, m.expect(failed, "run", "./absent").stderr)
}
