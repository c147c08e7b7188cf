//go:build !tenure_posix

package leakcheck_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

var alsoTempFiles = lifecycle.Also(lifecycle.LeakTempFile)

// ownTempDir gives the test a temporary folder that is cleared when it ends.
func ownTempDir(t *testing.T) string {
	lifecycle.AssertNoLeaks(t)
	needFanotify(t)
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	return dir
}

func makeTempDir(prefix string) string { return testenv.Must(os.MkdirTemp("", prefix)) }

func TestTempFileIsALeakOnlyOnRequest(t *testing.T) {
	dir := ownTempDir(t)
	assert.Empty(t, verdict(func() { leaveFile(dir + "/first") }))
	text := verdict(func() { leaveFile(dir + "/second") }, alsoTempFiles)
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "1 temporary file never removed")
	assert.Contains(t, text, "leakcheck_test.leaveFile (")
	assert.Empty(t, verdict(func() { testenv.Check(exec.Command("touch", dir+"/theirs").Run()) }, alsoTempFiles))
}

func TestTempDirectoryIsOneLeakWithAllItHolds(t *testing.T) {
	ownTempDir(t)
	var f *os.File
	text := verdict(func() {
		dir := makeTempDir("model")
		leaveFile(filepath.Join(dir, "mesh"))
		f = testenv.Must(os.Create(filepath.Join(dir, "log")))
	}, alsoTempFiles)
	require.NoError(t, f.Close())
	assert.Contains(t, text, "found 1 leak")
	assert.Contains(t, text, "with: log, mesh, descriptor ")
	assert.Contains(t, text, "made by: os.MkdirTemp")
}

func TestTestsOwnTempDirIsNoLeak(t *testing.T) {
	ownTempDir(t)
	t.Run("inner", func(t *testing.T) {
		assert.Empty(t, verdict(func() { leaveFile(t.TempDir() + "/file") }, alsoTempFiles))
	})
}

func TestTempFilesThatPileUpAreGrowthAndALongerLogIsNot(t *testing.T) {
	testenv.Slow(t)
	dir := ownTempDir(t)
	lifecycle.AssertNoGrowth(t, func() {
		log := testenv.Must(os.OpenFile(dir+"/log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
		defer log.Close()
		testenv.Must(log.WriteString("a step\n"))
		testenv.Check(os.Remove(makeTempDir("brief")))
	}, lifecycle.Steps(240))
	report := testenv.Must(lifecycle.CheckGrowth(func() { makeTempDir("kept") }, lifecycle.Steps(80)))
	require.Len(t, report.Leaks, 1, report)
	assert.Contains(t, report.String(), "each step adds 1 temporary file")
}
