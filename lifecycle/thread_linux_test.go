package lifecycle_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestThreadEndsWithItsScope(t *testing.T) {
	s := checked(t).Child("gl", lifecycle.OnThread())
	tid := threadOf(s)
	require.NoError(t, s.Close())
	testenv.Until(t, "the thread ends", func() bool { return syscall.Tgkill(os.Getpid(), tid, 0) != nil })
}
