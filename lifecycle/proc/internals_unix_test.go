//go:build linux || darwin

package proc

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

// These fail when a new Go changes something unexported or unpromised that this
// package relies on. That supervisors take over before the program's init functions
// is tested with the trees.

func TestGoStillKeepsACommandsContextWhereWeLook(t *testing.T) {
	assert.Equal(t, t.Context(), contextOf(exec.CommandContext(t.Context(), "true")))
	assert.Nil(t, contextOf(exec.Command("true")))
}

func TestGoStillLetsAProcessBeMarkedDone(t *testing.T) {
	p := &os.Process{Pid: os.Getpid()}
	require.NoError(t, p.Signal(syscall.Signal(0)))
	markDone(p)
	assert.ErrorIs(t, p.Signal(syscall.Signal(0)), os.ErrProcessDone)
	assert.Equal(t, os.Getpid(), p.Pid)
}

func TestGoStillClosesACommandsPipesWhenWaitOrStartFails(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, started := range []bool{true, false} {
		c := &command{Cmd: exec.Command("true")}
		out, err := c.StdoutPipe()
		require.NoError(t, err)
		if started {
			require.NoError(t, c.Start())
			_, err = c.Process.Wait()
			require.NoError(t, err)
		}
		c.abandon(io.EOF)
		_, err = out.Read(make([]byte, 1))
		assert.ErrorIs(t, err, os.ErrClosed)
	}
}
