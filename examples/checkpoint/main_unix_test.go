//go:build linux || darwin

package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

func TestRunThatIsResumedEndsAsOneThatIsNot(t *testing.T) {
	exampletest.Begin(t)
	s, dir := lifecycle.NewTestScope(t), t.TempDir()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	var out strings.Builder
	require.NoError(t, run(t.Context(), s, io.Discard, dir+"/whole.npy", 2000))
	require.NoError(t, run(t.Context(), s, &out, dir+"/resumed.npy", 1000))
	require.NoError(t, run(stopped, s, &out, dir+"/resumed.npy", 2000))
	require.NoError(t, run(t.Context(), s, &out, dir+"/resumed.npy", 2000))
	assert.Equal(t, 4, strings.Count(out.String(), "at step 1000\n"), out.String())
	assert.Equal(t, exampletest.Must(os.ReadFile(dir+"/whole.npy")), exampletest.Must(os.ReadFile(dir+"/resumed.npy")))
}
