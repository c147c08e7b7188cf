// Package tenureagent is what the command has a main package import. That cannot import the
// vendored packages of the standard library itself.
package tenureagent

import "github.com/tenure/tenure/wiring/program"

func init() { program.Start() }
