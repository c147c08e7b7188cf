//go:build cgo && linux && (amd64 || arm64) && !asan && !msan && !tenure_posix

package ctrace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/plugin"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestFramesOfAJITAreSurvived(t *testing.T) {
	library := load(t, "hostile.c")
	report := reportOf(func() { assert.Equal(t, 1, library.Call("through_jit", 0)) })
	require.Len(t, report.Leaks, 1, report)
	assert.Contains(t, functions(report.Leaks[0]), "malloc < lose_under_jit")
}

func TestConstructorsRunUnderACheck(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	path := build(t, "hostile.c")
	var library plugin.Library
	report := reportOf(func() { library = testenv.Must(plugin.Open(path)) })
	require.NoError(t, library.Close())
	require.Len(t, report.Leaks, 1, report)
	assert.Regexp(t, `(?s)open\n +start_library .*C.dlopen.*hostile_test.go:\d+`, report.String())
	assert.Equal(t, "no leaks", reportOf(func() { testenv.Check(testenv.Must(plugin.Open(path)).Close()) }).String())
}

func TestMappingOverAReservationIsNotNew(t *testing.T) {
	library := load(t, "hostile.c")
	library.Call("reserve", 0)
	assert.Empty(t, reportOf(func() { library.Call("commit", 1) }).Leaks)
	library.Call("unreserve", 0)

	report := reportOf(func() { library.Call("reserve", 0); library.Call("commit", 1); library.Call("commit", 1) })
	library.Call("unreserve", 0)
	var bytes int64
	for _, leak := range report.Leaks {
		bytes += leak.Usage.Bytes
	}
	assert.EqualValues(t, 4<<16, bytes, report)
}

func TestChildOfVforkLeavesTheRecordsAlone(t *testing.T) {
	library := load(t, "hostile.c")
	report := reportOf(func() { assert.Equal(t, 1, library.Call("open_then_vfork", 0)) })
	library.Call("close_kept", 0)
	require.Len(t, report.Leaks, 1, report)
	assert.Equal(t, "open < open_then_vfork < C.call", functions(report.Leaks[0]))
}
