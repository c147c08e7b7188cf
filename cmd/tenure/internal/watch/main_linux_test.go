//go:build !tenure_posix

package watch

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func run(t *testing.T, role string, args ...string) (stdout, stderr string, exitCode int) {
	var out, errs strings.Builder
	cmd := testenv.Command(role, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	start(t, cmd)
	_ = cmd.Wait()
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// startPiped returns once the command has printed its first sample.
func startPiped(t *testing.T, args ...string) (*exec.Cmd, io.ReadCloser) {
	cmd := testenv.Command("watch", args...)
	cmd.Stderr = new(strings.Builder)
	out := testenv.Must(cmd.StdoutPipe())
	start(t, cmd)
	testenv.Must(bufio.NewReader(out).ReadString('\n'))
	return cmd, out
}

func TestEachBadPidGetsOneLineWithCauseAndRemedy(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	live, zombie := startSubject(t), startSubject(t)
	live.do("private")
	zombie.exit()
	var thread string
	require.NoError(t, procfs.EachThread(live.pid, func(tid int, _ string) { thread = strconv.Itoa(tid) }))
	for _, c := range []struct {
		args, want string
		exitCode   int
	}{
		{"2147483647", "there is no process 2147483647; it may have exited", 1},
		{zombie.arg(), "is a zombie until its parent waits for it; watch the parent, " + strconv.Itoa(os.Getpid()), 1},
		{live.arg(), "is denied; run as its user", 1},
		{thread, "is a thread, not a process; watch its process, " + live.arg(), 2},
		{"0", `"0" is not a pid`, 2},
		{"-for 1s -7", `"-7" is not a pid`, 2},
		{"4294967297", "is not a pid", 2},
		{"ng\x1binx", `"ng\x1binx" is not a pid, which is a number from 1 up; find one with pgrep`, 2},
		{"", "it takes one pid, and got 0; usage:", 2},
		{"7 8", "it takes one pid, and got 2; usage:", 2},
		{"7 -for 5", "give a time above zero with its unit", 2},
		{"7 -interval 0s", "give a time above zero with its unit", 2},
		{"7 -\x1b", "there is no flag", 2},
		{"7 -for", "-for cannot be", 2},
	} {
		stdout, stderr, exitCode := run(t, "stranger", strings.Fields(c.args)...)
		assert.Empty(t, stdout)
		assert.Regexp(t, "^tenure watch: [[:print:]]+\n$", stderr)
		assert.Contains(t, stderr, c.want)
		assert.Equal(t, c.exitCode, exitCode, stderr)
	}
}

func TestAWatchTooShortToJudgeSaysSo(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t, hostile)
	require.NoError(t, os.Mkdir(s.dir+"/"+hostile, 0o700))
	s.do("hostile")
	stdout, stderr, exitCode := run(t, "watch", "-for", "10ms", s.arg(), "-interval", "1h")
	assert.Zero(t, exitCode, stderr)
	assert.Contains(t, stdout, "  descriptors 1: file "+strconv.Quote(s.dir+"/"+hostile+"/*")+"\n")
	assert.Contains(t, stdout, "(1 sample).\nToo few samples")
	assert.NotContains(t, stdout, "Nothing")
	assert.NotContains(t, stdout, "\x1b")
}

func TestJSONHasAnObjectALineAndLosesNoByteOfAName(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t, hostile)
	require.NoError(t, os.Mkdir(s.dir+"/"+hostile, 0o700))
	s.do("hostile")
	stdout, _, _ := run(t, "watch", s.arg(), "-json", "-for=10ms", "-interval=1h")
	require.True(t, utf8.ValidString(stdout))
	first, last, _ := strings.Cut(stdout, "\n")
	var got jsonSample
	require.NoError(t, json.Unmarshal([]byte(first), &got))
	var names []string
	for _, g := range got.Resources["descriptors"].Groups {
		name, _ := strconv.Unquote(g.Name)
		names = append(names, name)
	}
	assert.Contains(t, names, s.dir+"/"+hostile+"/*")
	assert.Regexp(t, `^{"version":1,"type":"report",.*"end":"duration","samples":1,"enough_samples":false,"findings":{}}\n$`, last)
}

func TestASignalEndsTheWatchWithItsReport(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cmd, out := startPiped(t, s.arg())
		require.NoError(t, cmd.Process.Signal(sig))
		assert.Contains(t, string(testenv.Must(io.ReadAll(out))), "Watched process "+s.arg())
		assert.NoError(t, cmd.Wait())
	}
}

func TestAnExitIsNoticedBetweenSamples(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t)
	cmd, out := startPiped(t, "-interval=1h", s.arg())
	s.exit()
	assert.Contains(t, string(testenv.Must(io.ReadAll(out))), "until it exited.")
	assert.NoError(t, cmd.Wait())
}

func TestAClosedPipeEndsTheWatchQuietly(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	cmd, out := startPiped(t, "-interval=1ms", startSubject(t).arg())
	require.NoError(t, out.Close())
	assert.NoError(t, cmd.Wait())
	assert.Empty(t, cmd.Stderr.(*strings.Builder).String())
}
