//go:build !tenure_posix

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	exampletest.Main(m)
}

func TestEveryErrorIsReturnedAndNobodySurvives(t *testing.T) {
	exampletest.Begin(t)
	for _, fresh := range []bool{false, true} {
		if fresh && testing.Short() {
			break // Each run waits for its hung jobs.
		}
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, settings{jobs: 20, fresh: fresh, faults: 10, timeout: 3 * time.Second}), out.String())
		for _, want := range []string{`"crash" jobs: 2`, "exited with code 70", "corrupted", `"hang" jobs: 2`, "survivors in /proc: 0", "end equals the start"} {
			assert.Contains(t, out.String(), want)
		}
	}
	assert.ErrorContains(t, run(t.Context(), nil, settings{}), "above zero")
}
