package main

import (
	"os/exec"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
)

func _() (*shm.Array[uint8], *proc.Process, error) {
	// Here is a sample.
	return frame, viewer, err
}
