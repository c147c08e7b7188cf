//go:build cgo && linux

package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/internal/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { exampletest.Main(m) }

func TestContainedEngineFinishes(t *testing.T) {
	exampletest.Begin(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, 140, false))
	assert.Contains(t, out.String(), "replaced 1 times")
	assert.ErrorContains(t, run(t.Context(), &out, 0, false), "or more")
}

func TestEngineInProcessRunsOutAndSaysWhy(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	lifecycle.AssertNoLeaks(t, lifecycle.IgnoreFile("*.pk3"), lifecycle.IgnoreFile("/dev/zero"))
	defer testenv.Limit(syscall.RLIMIT_NOFILE, 64)()
	var out strings.Builder
	assert.ErrorIs(t, run(t.Context(), &out, 100, true), syscall.EMFILE)
	assert.Contains(t, out.String(), "textures.pk3")
}
