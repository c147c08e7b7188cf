package main

import (
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

var newGame func(*lifecycle.Scope, struct{}) (sim.Env[int32, float32], error)

// Here is a sample.
