//go:build sites

package sites

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	testenv.Play(map[string]func([]string){"tour": tour, "cached": cached, "untouched": untouched, "rival": rival})
	// Slurm's programs listen on every address.
	for _, i := range testenv.Must(net.Interfaces()) {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			fmt.Println("these tests need a network of their own; run them with .ci/run sites")
			os.Exit(1)
		}
	}
	lifecycle.VerifyTestMain(m)
}

func checked(t *testing.T) *lifecycle.Scope {
	lifecycle.AssertNoLeaks(t)
	return lifecycle.NewTestScope(t)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	require.NoError(t, lifecycle.Run("command", func(s *lifecycle.Scope) error {
		p, err := proc.Start(s, cmd)
		if err != nil {
			return err
		}
		return errors.Join(p.Wait(ctx), p.Close())
	}), &out)
	return strings.TrimSpace(out.String())
}

// under returns a role's command, run by another program.
func under(role *exec.Cmd, program ...string) *exec.Cmd {
	cmd := exec.Command(program[0], append(program[1:], role.Args...)...)
	cmd.Env = role.Env
	return cmd
}
