//go:build linux || darwin

package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

func TestOnlyRegularFilesAreAssets(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	odd := t.TempDir()
	require.NoError(t, os.WriteFile(odd+"/empty", nil, 0o600))
	require.NoError(t, syscall.Mkfifo(odd+"/fifo", 0o600))
	require.NoError(t, os.Symlink("nowhere", odd+"/dangling"))
	endsAsItStarts(t, odd)
}
