package main

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) {
	echoIfAsked()
	lifecycle.VerifyTestMain(m)
}

func TestEndEqualsStart(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, dir := range []string{"", "."} {
		endsAsItStarts(t, dir)
	}
}

func endsAsItStarts(t *testing.T, assets string) {
	var out strings.Builder
	require.NoError(t, run(&out, 5, assets, false), out.String())
	const table = `peak +\d+ +\d+ +1 +\d+ KiB\nend +\d+ +\d+ +0 +0 B\n`
	assert.Regexp(t, `5 of 5 episodes\n(?s:.*)(`+table+`|There is no /proc.*\n\nThe end equals)`, out.String())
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
	empty := t.TempDir()
	for dir, want := range map[string]string{empty: "no regular file", "main.go": "not a directory"} {
		assert.ErrorContains(t, run(new(strings.Builder), 1, dir, false), want)
	}
	assert.ErrorIs(t, run(new(strings.Builder), 1, "missing", false), fs.ErrNotExist)
	assert.ErrorContains(t, run(new(strings.Builder), 0, "", false), "one episode or more")
	require.NoError(t, os.Remove(empty)) // Under Wine, package testing cannot.
}
