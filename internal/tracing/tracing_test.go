package tracing

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATestBinaryIsKnownAsOne(t *testing.T) {
	assert.True(t, TestBinary)
	assert.False(t, isTestBinary(&debug.BuildInfo{Path: "example.test", Main: debug.Module{Path: "example.test"}}, true))
	assert.False(t, isTestBinary(&debug.BuildInfo{Path: "example.com/sim"}, true))
}

func TestTheModeFollowsTheVariableAndTheKindOfBinary(t *testing.T) {
	assert.Equal(t, []Mode{Off, On, DuringChecks, On, On, Off},
		[]Mode{choose("", false, false), choose("", true, false), choose("", true, true),
			choose("1", false, false), choose("1", true, true), choose("0", true, false)})
}

func TestBenchmarkingReadsTheArguments(t *testing.T) {
	defer func(args []string) { os.Args = args }(os.Args)
	for arg, want := range map[string]bool{"-test.bench=.": true, "--test.bench": true, "-test.bench=": false, "-test.benchmem": false} {
		os.Args = []string{"x.test", arg, "."}
		assert.Equal(t, want, Benchmarking(), arg)
	}
}

func TestStacksUnderBenchOnlyWhileACheckRuns(t *testing.T) {
	defer Set(Set(DuringChecks))
	assert.False(t, Recording())
	BeginCheck()
	assert.True(t, Enabled())
	Set(Off)
	assert.Equal(t, []bool{true, false}, []bool{Recording(), Enabled()})
	EndCheck()
}
