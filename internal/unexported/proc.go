package unexported

import "syscall"

// Package proc sets these. Each returns a proc.Option.
var (
	// StandIns has Process.Signal send the value in place of each key.
	StandIns func(map[syscall.Signal]syscall.Signal) (option any)

	// OnCPU binds the command to one processor.
	OnCPU func(cpu int) (option any)
)
