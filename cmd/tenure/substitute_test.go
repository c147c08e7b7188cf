//go:build linux && (amd64 || arm64)

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Otherwise a package that was compiled against one copy would be linked with another.
func TestEachCopyOfTenureHasItsOwnKeysInTheBuildCache(t *testing.T) {
	m := newModule(t, "", "1.21")
	require.NoError(t, os.WriteFile(m.dir+"/compile", []byte("#!/bin/sh\necho compile version go1\n"), 0o777))
	keys := func(goflags string, a *arguments, digest string) (version, flags string) {
		salt, flags := salted(goflags, a, digest)
		m.env = append(m.env, substituteVariable+"="+substitution{Salt: salt}.String())
		return m.expect(0, substituteCommand, m.dir+"/compile", "-V=full").stdout, flags
	}
	version, older := keys("", new(arguments), "older")
	_, newer := keys("", new(arguments), "newer")
	assert.Equal(t, "compile version go1\n", version, "the standard library is not compiled again")
	assert.NotEqual(t, older, newer)

	for goflags, a := range map[string]*arguments{"-gcflags=-N": {}, "": {flags: []goFlag{{"gcflags", "-N"}}}} {
		older, flags := keys(goflags, a, "older")
		newer, _ = keys(goflags, a, "newer")
		assert.NotEqual(t, older, newer)
		assert.Equal(t, goflags, flags)
	}
}
