//go:build linux || darwin

package procfs_test

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestTreeHoldsEachDescendantOnce(t *testing.T) {
	testenv.Native(t)
	lifecycle.AssertNoLeaks(t)
	// Each shell prints its pid, and reaps its child. The innermost waits for the input to end.
	const chain = `echo $$; if [ "$1" = 1 ]; then read -r _; else sh -c "$0" "$0" $(($1 - 1)); fi; exit 0`
	pids := make([]int, 4)
	cmd := exec.Command("sh", "-c", chain, chain, fmt.Sprint(len(pids)))
	in, out := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	defer func() { assert.NoError(t, errors.Join(in.Close(), cmd.Wait())) }()
	for i := range pids {
		testenv.Must(fmt.Fscanln(out, &pids[i]))
	}

	assert.Equal(t, pids, procfs.Tree(pids[:1]))
	assert.ElementsMatch(t, pids[1:], procfs.Tree([]int{pids[2], pids[1]}))
	assert.Equal(t, pids, procfs.Tree([]int{procfs.Self})[1:])
}
