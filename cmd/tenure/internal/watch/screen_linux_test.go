//go:build !tenure_posix

package watch

import (
	"bufio"
	"os"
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
)

func TestTheTableFollowsTheWindowAndLeavesTheTerminalAsItWas(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := startSubject(t, hostile)
	master := testenv.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	defer master.Close()
	fd := int(master.Fd())
	require.NoError(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number := testenv.Must(unix.IoctlGetUint32(fd, unix.TIOCGPTN))
	slave := testenv.Must(os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0))
	settings := testenv.Must(unix.IoctlGetTermios(fd, unix.TCGETS))

	// With this interval, each table after the first is the answer to a signal.
	cmd := testenv.Command("watch", "-interval=1h", s.arg())
	cmd.Env = append(cmd.Env, "TERM=xterm")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	start(t, cmd)
	require.NoError(t, slave.Close())

	in := bufio.NewReader(master)
	readThrough := func(end string) (text string) {
		for !strings.HasSuffix(text, end) {
			more, err := in.ReadString(end[len(end)-1])
			text += more
			require.NoError(t, err, "%q", text)
		}
		return text
	}
	assertTableFits := func(columns, rows int) {
		readThrough(home)
		text := strings.NewReplacer(eraseLine, "", eraseBelow, "", "\r", "").Replace(readThrough(eraseBelow))
		assert.Contains(t, text, "descriptors")
		assert.NotContains(t, text, "\x1b")
		assert.Less(t, strings.Count(text, "\n"), rows)
		for line := range strings.SplitSeq(text, "\n") {
			assert.Less(t, cells(line), columns, line)
		}
	}
	readThrough(enterScreen)
	assertTableFits(80, 24)
	for _, size := range []unix.Winsize{{Col: 20, Row: 3}, {Col: 150, Row: 50}, {Col: 40, Row: 12}} {
		require.NoError(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &size))
		assertTableFits(int(size.Col), int(size.Row))
	}

	testenv.Must(master.WriteString("\x1a")) // This is Ctrl-Z.
	readThrough(leaveScreen)
	testenv.Until(t, "it stops", func() bool { return testenv.Must(procfs.Stat(cmd.Process.Pid)).State == 'T' })
	require.NoError(t, cmd.Process.Signal(unix.SIGCONT))
	readThrough(enterScreen)
	assertTableFits(40, 12)

	testenv.Must(master.WriteString("\x03")) // This is Ctrl-C.
	readThrough(leaveScreen)
	assert.NotContains(t, readThrough("Watched process"), "\x1b")
	assert.NoError(t, cmd.Wait())
	assert.Equal(t, settings, testenv.Must(unix.IoctlGetTermios(fd, unix.TCGETS)))
}
