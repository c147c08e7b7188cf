//go:build !tenure_posix

package leakcheck

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
)

// On Windows a child leaves the list as soon as it exits, which may be in the middle of a look.
func TestDescriptorOfAChildIsReportedUnlessTheChildIs(t *testing.T) {
	baseline, err := procfs.Descriptors()
	require.NoError(t, err)
	cmd := exec.Command("true")
	require.NoError(t, cmd.Start())
	defer func() { assert.NoError(t, cmd.Wait()) }()
	if now, err := procfs.Descriptors(); err == nil && len(now) == len(baseline) {
		t.Skip("this kernel has no pidfds")
	}
	for reported, children := range [][]procfs.Process{{{PID: cmd.Process.Pid}}, nil} {
		l := new(Check).newLook()
		l.children = func() ([]procfs.Process, error) { return children, nil }
		items, err := gainedDescriptors(l, baseline)
		require.NoError(t, err)
		assert.Len(t, items, reported)
	}
}
