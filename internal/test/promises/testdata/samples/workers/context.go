package main

import (
	"context"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// Here is a sample.

type Plate struct{ Rows, Sweeps int }

func _(ctx context.Context, scope *lifecycle.Scope, plate Plate, sweep func(in Plate, from, to int)) ([]int, error) {
	// Here is a sample.
	return rows, err
}
