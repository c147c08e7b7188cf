// Package tracing decides how much is recorded about each resource.
package tracing

import (
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
)

// Mode says when tracing is on.
type Mode int32

const (
	// Off records entries only while a check runs, and without stacks.
	Off Mode = iota
	// DuringChecks is On while a check runs, and records nothing otherwise.
	DuringChecks
	// On records every entry with its stack.
	On
)

var (
	mode      atomic.Int32
	forced    atomic.Int32 // counts the calls of Force that are in effect
	observers atomic.Int32 // running checks, plus one in mode On
)

// TestBinary reports whether go test built this program. Package testing would say so
// too, but it would be linked into every program, and package flag with it.
var TestBinary = isTestBinary(debug.ReadBuildInfo())

// The main package that go test writes is named after the one that it tests.
func isTestBinary(info *debug.BuildInfo, ok bool) bool {
	return ok && strings.HasSuffix(info.Path, ".test") && info.Path != info.Main.Path
}

func init() { Set(choose(os.Getenv("TENURE_TRACE"), TestBinary, Benchmarking())) }

// Lines is the value of TENURE_TRACE that also lets a check profile allocations without limit.
const Lines = "lines"

// choose returns the mode for a value of TENURE_TRACE and a kind of binary.
func choose(env string, test, bench bool) Mode {
	switch {
	case env == "1" || env == Lines:
		return On
	case env == "0" || !test:
		return Off
	case bench:
		return DuringChecks
	}
	return On
}

// Benchmarking reports whether this is a test binary that runs benchmarks.
func Benchmarking() bool { return TestFlag("bench") != "" }

// TestFlag returns the value of a flag of package testing that takes one. It reads the
// arguments because flags are not yet parsed during initialisation.
func TestFlag(name string) (value string) {
	for i, arg := range os.Args {
		given, joined, isJoined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !TestBinary || strings.TrimPrefix(given, "test.") != name || given == name:
		case isJoined:
			value = joined
		case i+1 < len(os.Args):
			value = os.Args[i+1]
		}
	}
	return value
}

// Set changes the mode and returns the one before.
func Set(m Mode) Mode {
	old := Mode(mode.Swap(int32(m)))
	if m == On {
		observers.Add(1)
	}
	if old == On {
		observers.Add(-1)
	}
	return old
}

// BeginCheck makes Recording true until the matching EndCheck.
func BeginCheck() { observers.Add(1) }

// EndCheck undoes one BeginCheck.
func EndCheck() { observers.Add(-1) }

// Force makes mode Off act as DuringChecks, until restore is called once.
func Force() (restore func()) {
	forced.Add(1)
	return func() { forced.Add(-1) }
}

// Recording reports whether new entries are made known to the leak checker.
func Recording() bool { return observers.Load() != 0 }

// Enabled reports whether the costly aids are on: stacks and quarantine.
func Enabled() bool { return Recording() && (Mode(mode.Load()) != Off || forced.Load() != 0) }
