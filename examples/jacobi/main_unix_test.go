//go:build linux || darwin

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

// The heat takes 85 sweeps to reach the second worker's rows.
func TestTeamAgreesWithTheSerialRun(t *testing.T) {
	exampletest.Begin(t)
	s := lifecycle.NewTestScope(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), s, &out, 3, 91))
	assert.Contains(t, out.String(), "rows shared as [85 85 84]")
	assert.ErrorContains(t, run(t.Context(), s, &out, 3, 0), "or more")
}
