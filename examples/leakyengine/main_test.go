//go:build cgo && linux && !tenure_posix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/examples/leakyengine/engine"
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
	if !exampletest.Alone(t) {
		return
	}
	lifecycle.AssertNoLeaks(t, lifecycle.IgnoreFile("*.pk3"), lifecycle.IgnoreFile("/dev/zero"))
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var out strings.Builder
	assert.ErrorIs(t, run(t.Context(), &out, 100, true), syscall.EMFILE)
	assert.Contains(t, out.String(), "textures.pk3")
}

func TestReportNamesEachFileAndTheFunctionThatOpenedIt(t *testing.T) {
	if !exampletest.Alone(t) { // What the engine leaks cannot be taken back.
		return
	}
	lifecycle.AssertNoLeaks(t, lifecycle.IgnoreFunction("engine_create"))
	assets := t.TempDir()
	require.NoError(t, engine.WriteAssets(assets))
	s := lifecycle.NewTestScope(t)
	check := lifecycle.StartCheck(lifecycle.Patience(0))
	for seed := range uint64(3) {
		require.NoError(t, exampletest.Must(engine.New(s, assets, seed)).Close())
	}
	var got []string
	for _, leak := range check.Finish().Leaks {
		got = append(got, fmt.Sprint(leak.Count, " ", filepath.Base(leak.Names[0]), " by ", leak.Stack[1].Function))
	}
	assert.ElementsMatch(t, []string{
		"3 level.pk3 by load_level", "3 textures.pk3 by load_textures", "3 sounds.pk3 by load_sounds",
		"3 scripts.pk3 by load_scripts", "3 shared anonymous memory by map_framebuffer",
	}, got)
}
