//go:build unix

package pool_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
)

const idleTime = 150 * time.Millisecond

func init() {
	// This role stops itself with a value idle, and prints whether it ran for idleTime before that expired.
	roles["suspended"] = func([]string) {
		s, expired := lifecycle.NewScope("run"), make(chan time.Duration, 1)
		defer s.Close()
		p := testenv.Must(pool.New(s, pool.Config[*value]{
			Max: 1, MaxIdleTime: idleTime, New: withRelease(func() error { expired <- wait.Now(); return nil }),
		}))
		lease, began := testenv.Must(p.Get(context.Background(), s)), wait.Now()
		testenv.Check(lease.Close())
		testenv.Check(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		fmt.Print(<-expired-began >= idleTime)
	}
}

func TestASuspensionIsNotIdleTime(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.Native(t)
	cmd, out := testenv.Command("suspended"), new(strings.Builder)
	cmd.Stdout = out
	require.NoError(t, cmd.Start())
	testenv.AwaitStop(t, cmd.Process.Pid)
	time.Sleep(2 * idleTime) // This is the suspension itself.
	require.NoError(t, cmd.Process.Signal(syscall.SIGCONT))
	require.NoError(t, cmd.Wait())
	assert.Equal(t, "true", out.String())
}
