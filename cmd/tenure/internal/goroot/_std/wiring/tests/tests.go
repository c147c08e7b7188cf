// Package tests joins the patched package testing to the agent.
package tests

import (
	"flag"
	"internal/runtime/exithook"
	"syscall"
	"testing"

	"github.com/tenure/tenure/internal/agent"
	"github.com/tenure/tenure/wiring"
)

// Start is called while a test binary initialises.
func Start() {
	settings, ok := wiring.Connect()
	if !ok {
		return
	}
	tests := agent.StartTests(settings)
	testing.TenureBegin, testing.TenureEnd = tests.Begin, tests.End
	testing.TenureBeginTest = func(t *testing.T, isSubtest bool) { tests.BeginTest(t, isSubtest) }
	usage := flag.Usage
	flag.Usage = func() {
		tests.Misused()
		usage()
	}
	exithook.Add(exithook.Hook{RunOnFailure: true, F: func() {
		if tests.Exit() {
			syscall.Exit(1)
		}
	}})
}
