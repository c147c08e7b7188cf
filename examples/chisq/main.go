// Chisq fits one parameter by minimising a chi-squared sum. Every evaluation fills
// a fresh 100×100×100 float64 shared array on four workers, sums it and closes it.
//
// The arrays come from a store, so the loop runs in the memory of one array
// however long it is. The result is checked against a serial run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

const (
	side      = 100
	workers   = 4
	trueSlope = 2.5
)

// residuals fills plane i with the squared errors of a line of that slope.
func residuals(plane []float64, i int, slope float64) {
	for n := range plane {
		x := float64(i*len(plane)+n) / (side * side * side)
		measured := trueSlope*x + float64(n%7-3)/100
		plane[n] = (slope*x - measured) * (slope*x - measured)
	}
}

// A slab is one worker's share of an evaluation.
type slab struct {
	X        *shm.Array[float64]
	From, To int
	Slope    float64
}

var fill = worker.Define("fill", func(_ *lifecycle.Scope, in slab) (struct{}, error) {
	for i := in.From; i < in.To; i++ {
		plane, err := in.X.View(i)
		if err != nil {
			return struct{}{}, err
		}
		residuals(plane, i, in.Slope)
	}
	return struct{}{}, nil
})

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// minimise is a pattern search that calls f exactly n times.
func minimise(n int, f func(slope float64) (float64, error)) (slope, best float64, err error) {
	best, err = f(slope)
	for step := 1.0; n > 1 && err == nil; n-- {
		var value float64
		if value, err = f(slope + step); value < best {
			slope, best = slope+step, value
		} else {
			step /= -2
		}
	}
	return slope, best, err
}

func main() {
	worker.Main()
	n := flag.Int("n", 500, "number of evaluations")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *n); err != nil {
		fmt.Fprintln(os.Stderr, "chisq:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, n int) error {
	if n < 1 {
		return fmt.Errorf("-n is %d; ask for one evaluation or more", n)
	}
	ledger, err := census.Open()
	if err != nil {
		return err
	}
	var slope, best float64
	err = lifecycle.Run("fit", func(s *lifecycle.Scope) error {
		evaluate, err := parallelChiSquared(ctx, s, ledger)
		if err != nil {
			return err
		}
		calls, began := 0, time.Now()
		slope, best, err = minimise(n, func(slope float64) (float64, error) {
			calls++
			return evaluate(slope, census.Progress(w, calls, n, "evaluations"))
		})
		fmt.Fprintf(w, "\n%v for each evaluation; the workers have %v\n",
			(time.Since(began) / time.Duration(calls)).Round(time.Microsecond), s.Snapshot().Memory)
		return err
	})
	if err != nil {
		return err
	}

	cube := make([]float64, side*side*side)
	serialSlope, serialBest, err := minimise(n, func(slope float64) (float64, error) {
		for i := range side {
			residuals(cube[i*side*side:][:side*side], i, slope)
		}
		return sum(cube), nil
	})
	fmt.Fprintf(w, "on workers: slope %.9f, chi-squared %.6f\nserial:     slope %.9f, chi-squared %.6f\n", slope, best, serialSlope, serialBest)
	if slope != serialSlope || best != serialBest {
		err = errors.New("the results differ")
	}
	return errors.Join(err, ledger.Settle(w))
}

func parallelChiSquared(ctx context.Context, s *lifecycle.Scope, ledger *census.Ledger) (func(slope float64, sample bool) (float64, error), error) {
	store, err := shm.NewStore(s, 8*side*side*side)
	if err != nil {
		return nil, err
	}
	// The workers keep next to nothing on the Go heap. This stops the collector
	// from letting 4 MB of garbage gather in each before it first runs.
	team, err := worker.StartTeam(s, workers, worker.Env("GOGC=5"))
	if err != nil {
		return nil, err
	}
	return func(slope float64, sample bool) (chi float64, err error) {
		err = s.Run("evaluation", func(s *lifecycle.Scope) error {
			x, err := shm.NewArray[float64](s, shm.Shape{side, side, side}, shm.In(store))
			if err != nil {
				return err
			}
			slabs := make([]slab, workers)
			for i := range slabs {
				slabs[i] = slab{x, i * side / workers, (i + 1) * side / workers, slope}
			}
			if _, err := fill.Map(ctx, team, slabs); err != nil {
				return err
			}
			if chi = sum(x.Data()); sample {
				return ledger.Sample()
			}
			return nil
		})
		return chi, err
	}, nil
}
