//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func runStatics(t *testing.T, args ...string) string {
	lifecycle.AssertNoLeaks(t, lifecycle.IgnoreKind(lifecycle.LeakDescendant)) // The go command may start its telemetry.
	testenv.Native(t)
	if _, err := exec.LookPath("go"); err != nil {
		testenv.Missing(t, "the go command")
	}
	cmd := exec.Command("go", args...)
	cmd.Dir = "testdata/statics"
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestStaticFunctionsHaveNamesInAStrippedProgram(t *testing.T) {
	for _, command := range []string{"test", "run .", "test -cover"} {
		t.Run(command, func(t *testing.T) {
			if testing.Short() && command != "test" {
				t.Skip("it links another program")
			}
			all, ignoring, found := strings.Cut(runStatics(t, strings.Fields(command)...), "found 1 leak")
			assert.True(t, found, "IgnoreFunction knows the names too")
			assert.Regexp(t, `open_in_engine \(.*\n +rarely_called \(`, all)
			assert.Contains(t, ignoring, "open_in_preamble (")
		})
	}
}

func TestStaticFunctionsKeepTheirOffsetsWithoutTheGoCommand(t *testing.T) {
	out := runStatics(t, "test", "-exec", "env PATH=/nowhere")
	assert.NotContains(t, out, "open_in_")
	assert.Regexp(t, `statics.test\+0x`, out)
}
