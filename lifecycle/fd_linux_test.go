package lifecycle_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestOwnFDClosesTheDescriptor(t *testing.T) {
	s := checked(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	testenv.Must(s.Add("r", r))
	fd := testenv.Must(lifecycle.OwnFD(s, "w", testenv.Must(syscall.Dup(int(w.Fd())))))
	require.NoError(t, w.Close())
	assert.Equal(t, lifecycle.Usage{Resources: 2, FDs: 1}, s.Usage())
	require.NoError(t, fd.Close())
	_, err = r.Read(make([]byte, 1))
	assert.EqualError(t, err, "EOF")
}

func TestCloseOfADescriptorMayFail(t *testing.T) {
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		_, err := lifecycle.OwnFD(s, "null", testenv.Must(unix.Open(os.DevNull, unix.O_CLOEXEC, 0)))
		return err
	}, nil)
}
