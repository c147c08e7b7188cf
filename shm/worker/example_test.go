// Workers cannot start under qemu-user, and an example cannot skip.
//go:build (linux && amd64) || darwin

package worker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

type Row struct {
	X     *shm.Array[int]
	Index int
}

var multiples = worker.Define("multiples", func(_ *lifecycle.Scope, in Row) (sum int, err error) {
	row, err := in.X.View(in.Index)
	for i := range row {
		row[i] = (in.Index + 1) * (i + 1)
		sum += row[i]
	}
	return sum, err
})

// The program's main begins with worker.Main().
func Example() {
	err := lifecycle.Run("table", func(s *lifecycle.Scope) error {
		team, err := worker.StartTeam(s, 2)
		if err != nil {
			return err
		}
		x, err := shm.NewArray[int](s, shm.Shape{2, 3})
		if err != nil {
			return err
		}
		sums, err := multiples.Map(context.Background(), team, []Row{{x, 0}, {x, 1}})
		fmt.Println(x.Data(), sums)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 2 3 2 4 6] [6 12]
}
