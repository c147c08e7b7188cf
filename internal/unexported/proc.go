package unexported

import "syscall"

// Package proc sets these. Each returns a proc.Option.
var (
	// StandIns has Process.Signal send the value in place of each key.
	StandIns func(map[syscall.Signal]syscall.Signal) (option any)
)
