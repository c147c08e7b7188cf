package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

func TestEndEqualsStart(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	odd := t.TempDir()
	require.NoError(t, os.WriteFile(odd+"/empty", nil, 0o600))
	require.NoError(t, syscall.Mkfifo(odd+"/fifo", 0o600))
	require.NoError(t, os.Symlink("nowhere", odd+"/dangling"))
	for _, dir := range []string{"", ".", odd} {
		var out strings.Builder
		require.NoError(t, run(&out, 5, dir, false))
		assert.Regexp(t, `5 of 5 episodes\n(?s:.*)peak +\d+ +\d+ +1 +\d+ KiB\nend +\d+ +\d+ +0 +0 B\n`, out.String())
	}
}

func TestForgottenCloseIsReported(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	var out strings.Builder
	assert.ErrorContains(t, run(&out, 5, "", true), "left behind")
	assert.Contains(t, out.String(), "5 scopes left open")
	assert.Contains(t, out.String(), "run/world")
}

func TestBadFlags(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for dir, want := range map[string]string{t.TempDir(): "no regular file", "main.go": "not a directory", "missing": "no such file"} {
		assert.ErrorContains(t, run(new(strings.Builder), 1, dir, false), want)
	}
	assert.ErrorContains(t, run(new(strings.Builder), 0, "", false), "one episode or more")
}
