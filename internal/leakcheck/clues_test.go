package leakcheck_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func init() {
	roles["profile-rate"] = func([]string) {
		defer lifecycle.StartCheck().Finish()
		fmt.Print(runtime.MemProfileRate == 1)
	}
}

func impatiently(work func(), opts ...lifecycle.CheckOption) lifecycle.Report {
	check := lifecycle.StartCheck(append(opts, lifecycle.Patience(0))...)
	work()
	return check.Finish()
}

// thisLine returns how a report ends a frame on the caller's line.
func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("(%s:%d)", file, line)
}

// These fail if a new Go changes the objects that the lines are read from.
func TestWhatGoMakesNamesItsLine(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	longPath := filepath.Join(testenv.Must(filepath.EvalSymlinks(t.TempDir())), "settings")
	for call, leak := range map[string]func() (line string, undo func() error){
		"os.Open":     func() (string, func() error) { return thisLine(), testenv.Must(os.Open(os.DevNull)).Close },
		"net.Listen":  func() (string, func() error) { return thisLine(), testenv.Must(net.Listen("tcp", "127.0.0.1:0")).Close },
		"os.OpenRoot": func() (string, func() error) { return thisLine(), testenv.Must(os.OpenRoot(".")).Close },
		"os.NewFile": func() (string, func() error) {
			return thisLine(), os.NewFile(uintptr(testenv.OpenRaw(os.DevNull)), "").Close
		},
		"syscall.Open": func() (string, func() error) {
			line, fd := thisLine(), testenv.Must(syscall.Open(longPath, syscall.O_CREAT, 0o600))
			return line, func() error { return syscall.Close(fd) }
		},
		"exec.(*Cmd).Start": func() (string, func() error) {
			cmd := cat()
			line, err := thisLine(), cmd.Start()
			require.NoError(t, err)
			return line, cmd.Wait
		},
	} {
		var line string
		var undo func() error
		report := impatiently(func() {
			require.NoError(t, testenv.Must(os.Open(os.DevNull)).Close()) // It had the same number.
			line, undo = leak()
		})
		require.NoError(t, undo())
		require.Len(t, report.Leaks, 1, call)
		_, stack, _ := strings.Cut(report.String(), "made by: ")
		assert.Contains(t, stack, call+" (")
		assert.Contains(t, stack, line)
	}
}

//go:noinline
func openForLife() *os.File { return testenv.Must(os.Open(os.DevNull)) }

func TestIgnoreFunctionCoversAGoFile(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.On)
	lifecycle.AssertNoLeaks(t)
	var f *os.File
	assert.Empty(t, impatiently(func() { f = openForLife() }, lifecycle.IgnoreFunction("leakcheck_test.openForLife")).Leaks)
	require.NoError(t, f.Close())
}

func TestAMissingLineIsSaidWithTheWayToGetIt(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.Off)
	lifecycle.AssertNoLeaks(t)
	var fd int
	report := impatiently(func() { fd = testenv.OpenRaw(os.DevNull) })
	require.NoError(t, sys.Close(fd))
	assert.Contains(t, report.String(), "note: no line is known for 1 leak; run the test alone with TENURE_TRACE=lines")
}

func TestAllocationsAreNotProfiledBesideTheUsersMeasurements(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	for flag, want := range map[string]string{"-test.v": "true", "-test.bench=.": "false", "-test.memprofile=unused": "false"} {
		cmd := testenv.Command("profile-rate", flag)
		cmd.Env = append(cmd.Env, "TENURE_TRACE=1")
		assert.Equal(t, want, string(testenv.Must(cmd.Output())), flag)
	}
}

func TestKindsCanBeTurnedOff(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	var f *os.File
	report := impatiently(func() { f = openForLife() }, lifecycle.Also(lifecycle.LeakDescriptor, "fd"), lifecycle.IgnoreKind(lifecycle.LeakDescriptor))
	require.NoError(t, f.Close())
	assert.Regexp(t, `^no leaks, but 1 note\nnote: there is no kind of leak called "fd"`, withoutUnavailable(report).String())
}
