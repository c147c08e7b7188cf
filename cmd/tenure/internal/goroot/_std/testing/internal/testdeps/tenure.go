package testdeps

import "github.com/tenure/tenure/wiring/tests"

// Every test binary imports this package, and nothing else does.
func init() { tests.Start() }
