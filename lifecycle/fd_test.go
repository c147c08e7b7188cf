//go:build linux || darwin || windows

package lifecycle_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestOwnFDClosesTheDescriptor(t *testing.T) {
	s := checked(t)
	raw := testenv.OpenRaw(os.DevNull)
	fd := testenv.Must(lifecycle.OwnFD(s, "null", raw))
	assert.Equal(t, lifecycle.Usage{Resources: 1, FDs: 1}, s.Usage())
	isOpen := func() bool { d, _ := procfs.Identify(raw); return d.Target == os.DevNull }
	assert.True(t, isOpen())
	require.NoError(t, fd.Close())
	assert.False(t, isOpen())
}

func TestCloseOfADescriptorMayFail(t *testing.T) {
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		_, err := lifecycle.OwnFD(s, "null", testenv.OpenRaw(os.DevNull))
		return err
	}, nil)
}
