//go:build !linux || tenure_posix

package leakcheck_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestReportNamesTheKindsThatNeedLinuxAndAPassingTestIsQuiet(t *testing.T) {
	s := checked(t)
	const note = "not checked, because they need Linux: c-heap, cgo-handle, descendant, mapping, "
	assert.Contains(t, impatiently(func() {}).String(), note)
	assert.Contains(t, verdict(func() { add(s, "left") }), note)
	assert.NotContains(t, impatiently(func() {}, lifecycle.IgnoreKind(lifecycle.LeakMapping)).String(), "mapping")

	fake := new(testenv.FakeT)
	lifecycle.AssertNoLeaks(fake)
	assert.Empty(t, fake.End()+fake.Logs())

	lifecycle.AssertNoGrowth(fake, func() {}, lifecycle.Steps(8))
	assert.Empty(t, fake.End())
	assert.Contains(t, fake.Logs(), "process-memory, running-thread, shared-name, sysv-segment, temp-file")
}

var alsoTempFiles = lifecycle.Also(lifecycle.LeakGoroutine, lifecycle.LeakTempFile)

func init() {
	roles["also temporary files"] = func([]string) { lifecycle.VerifyTestMain(runner(func() int { return 0 }), alsoTempFiles) }
}

func TestAskingForAKindThatNeedsLinuxIsRefused(t *testing.T) {
	checked(t)
	const refusal = `this system cannot look for leaks of kind "temp-file"`
	assert.Contains(t, verdict(func() {}, alsoTempFiles), refusal)
	assert.Empty(t, verdict(func() {}, alsoTempFiles, lifecycle.IgnoreKind(lifecycle.LeakTempFile)))
	assert.Contains(t, impatiently(func() {}, alsoTempFiles).String(), "temp-file")

	_, err := lifecycle.CheckGrowth(func() {}, alsoTempFiles)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = lifecycle.Watch(t.Context(), time.Hour, alsoTempFiles)
	assert.ErrorIs(t, err, errors.ErrUnsupported)

	testenv.Native(t)
	out, err := testenv.Command("also temporary files").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), refusal)
}
