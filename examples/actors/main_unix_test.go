//go:build linux || darwin

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

func TestEveryActorSeesEveryCall(t *testing.T) {
	exampletest.Begin(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 300))
	assert.Regexp(t, `actor 19 +[\d.]+ [KM]iB +[\d.]+ [KM]iB`, out.String())
	assert.ErrorContains(t, run(t.Context(), &out, 0), "or more")
}
