//go:build linux && (amd64 || arm64)

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// command is the tenure command, built as a user would build it.
var command string

func TestMain(m *testing.M) {
	dir := testenv.Must(os.MkdirTemp("", "tenure-command"))
	command = filepath.Join(dir, "with a space", "tenure")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", command, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprint(err, string(out)))
	}
	code := m.Run()
	testenv.Check(os.RemoveAll(dir))
	os.Exit(code)
}

// A module is a user's, in a temporary directory.
type module struct {
	*testing.T
	dir string
	env []string
}

// newModule copies a folder of testdata, unless its name is empty.
func newModule(t *testing.T, fixture, goVersion string) *module {
	lifecycle.AssertNoLeaks(t)
	m := &module{t, t.TempDir(), []string{
		"TMPDIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0", "GOWORK=",
		"GO_TELEMETRY_CHILD=2",             // The go command would start a process for telemetry, which outlives it.
		"GOFLAGS=-buildvcs=false -vet=off", // Vet would analyse the whole patched standard library.
	}}
	if fixture != "" {
		require.NoError(t, os.CopyFS(m.dir, os.DirFS("testdata/"+fixture)))
	}
	m.write("go.mod", "module example.com/m\n\ngo "+goVersion+"\n")
	return m
}

func (m *module) write(name, text string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(filepath.Join(m.dir, name)), 0o777))
	require.NoError(m, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o666))
}

func (m *module) read(name string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(m.dir, name))))
}

// files returns the text of every file.
func (m *module) files() map[string]string {
	files := map[string]string{}
	require.NoError(m, fs.WalkDir(os.DirFS(m.dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[name] = m.read(name)
		}
		return err
	}))
	return files
}

func (m *module) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = m.dir
	cmd.Env = append(cmd.Environ(), m.env...)
	return cmd
}

func (m *module) goCommand(args ...string) {
	out, err := m.command("go", args...).CombinedOutput()
	require.NoError(m, err, "%s", out)
}

type outcome struct {
	code           int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("exit code %d\n%s%s", o.code, o.stdout, o.stderr)
}

func outcomeOf(cmd *exec.Cmd) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // The exit code tells.
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (m *module) tenure(args ...string) outcome { return outcomeOf(m.command(command, args...)) }

// expect runs the command, and requires an exit code.
func (m *module) expect(code int, args ...string) outcome {
	m.Helper()
	o := m.tenure(args...)
	require.Equal(m, code, o.code, "%v: %s", args, o)
	return o
}

// A saved is the JSON of tenure test -report, as a user would read it.
type saved struct {
	Version  int
	Packages []string
	Results  []struct {
		Package, Test string
		Report        lifecycle.Report
		Known         []lifecycle.Leak
	}
}

// test runs tenure test where it is to fail, and returns the places of each test's leaks.
func (m *module) test(args ...string) (map[string][]string, outcome) {
	m.Helper()
	before, file := m.files(), filepath.Join(m.TempDir(), "report.json")
	o := m.expect(failed, slices.Concat([]string{"test", "-report", file}, args)...)
	require.Equal(m, before, m.files(), "the module has changed")
	var report saved
	require.NoError(m, json.Unmarshal(testenv.Must(os.ReadFile(file)), &report))
	require.Equal(m, 1, report.Version)
	require.NotEmpty(m, report.Packages, o)
	found := map[string][]string{}
	for _, r := range report.Results {
		if !r.Report.Clean() {
			found[r.Test] = m.places(r.Report.Leaks)
		}
	}
	return found, o
}

// places returns "kind file:line" for each leak, with its innermost line in the module.
func (m *module) places(leaks []lifecycle.Leak) (places []string) {
	for _, leak := range leaks {
		place := "nowhere"
		if i := slices.IndexFunc(leak.Stack, func(f lifecycle.Frame) bool { return strings.HasPrefix(f.File, m.dir) }); i >= 0 {
			place = fmt.Sprint(filepath.Base(leak.Stack[i].File), ":", leak.Stack[i].Line)
		}
		places = append(places, fmt.Sprint(leak.Kind, " ", place))
	}
	slices.Sort(places)
	return places
}

var (
	markedLine   = regexp.MustCompile(`// ([a-z-]+)$`)
	functionLine = regexp.MustCompile(`^func (\w+)`)
)

// marked returns the places that a fixture marks with a kind, by function.
func (m *module) marked(file string) map[string][]string {
	places, function := map[string][]string{}, ""
	for i, line := range strings.Split(m.read(file), "\n") {
		if match := functionLine.FindStringSubmatch(line); match != nil {
			function = match[1]
		} else if match := markedLine.FindStringSubmatch(line); match != nil {
			places[function] = append(places[function], fmt.Sprint(match[1], " ", file, ":", i+1))
			slices.Sort(places[function])
		}
	}
	return places
}

// expected returns the marks of each function leakX for the tests TestX and TestParallelX.
func (m *module) expected(file string) map[string][]string {
	byTest := map[string][]string{}
	for function, places := range m.marked(file) {
		name := strings.TrimPrefix(function, "leak")
		byTest["Test"+name], byTest["TestParallel"+name] = places, places
	}
	return byTest
}

func needsC(t *testing.T) {
	if enabled, _ := exec.Command("go", "env", "CGO_ENABLED").Output(); string(enabled) != "1\n" {
		testenv.Missing(t, "cgo and a C compiler (Debian: gcc)")
	}
}
