// Jacobi finds the temperature across a square plate with one hot edge. A team of pinned
// workers sweeps a shared grid: each takes its share of the rows, and all meet at a
// barrier after every sweep. The result is checked against a serial run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

const side = 256

// heat makes the first row hot. No sweep writes to an edge.
func heat(grid []float64) []float64 {
	for i := range side {
		grid[i] = 100
	}
	return grid
}

// sweep sets the inner rows from first up to last to the mean of each cell's neighbours.
func sweep(next, now []float64, first, last int) {
	for row := first + 1; row < last+1; row++ {
		for i := row*side + 1; i < (row+1)*side-1; i++ {
			next[i] = (now[i-side] + now[i+side] + now[i-1] + now[i+1]) / 4
		}
	}
}

// A plate is two grids, which take turns as the old and the new.
type plate struct {
	Grids  [2]*shm.Array[float64]
	Sweeps int
}

var relax = worker.DefineTeam("relax", func(_ *lifecycle.Scope, m *worker.Member, in plate) (rows int, err error) {
	first, last := m.Share(side - 2)
	now, next := in.Grids[0].Data(), in.Grids[1].Data()
	for range in.Sweeps {
		sweep(next, now, first, last)
		if err := m.Barrier(); err != nil {
			return 0, err
		}
		now, next = next, now
	}
	return last - first, nil
})

func main() {
	worker.Main()
	sweeps := flag.Int("n", 10_000, "number of sweeps")
	workers := flag.Int("workers", runtime.NumCPU(), "number of workers")
	flag.Parse()
	err := lifecycle.Run("plate", func(s *lifecycle.Scope) error { return run(context.Background(), s, os.Stdout, *workers, *sweeps) })
	if err != nil {
		fmt.Fprintln(os.Stderr, "jacobi:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s *lifecycle.Scope, w io.Writer, workers, sweeps int) (err error) {
	if sweeps < 1 {
		return fmt.Errorf("-n is %d; ask for one sweep or more", sweeps)
	}
	p := plate{Sweeps: sweeps}
	for i := range p.Grids {
		if p.Grids[i], err = shm.NewArray[float64](s, shm.Shape{side, side}); err != nil {
			return err
		}
		heat(p.Grids[i].Data())
	}
	team, err := worker.StartTeam(s, workers, worker.Pin())
	if errors.Is(err, errors.ErrUnsupported) { // macOS cannot bind a process to a core.
		team, err = worker.StartTeam(s, workers)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	rows, err := relax.Call(ctx, team, p)
	if err != nil {
		return err
	}
	result := p.Grids[sweeps%2].Data()
	fmt.Fprintf(w, "%v for each sweep, with rows shared as %v\n", time.Since(began)/time.Duration(sweeps), rows)
	fmt.Fprintf(w, "the middle of the plate is at %.4f degrees\n", result[side/2*side+side/2])

	now, next := heat(make([]float64, side*side)), heat(make([]float64, side*side))
	for range sweeps {
		sweep(next, now, 0, side-2)
		now, next = next, now
	}
	if !slices.Equal(result, now) {
		return errors.New("the result differs from the serial one")
	}
	return nil
}
