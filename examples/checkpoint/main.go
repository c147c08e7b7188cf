// Checkpoint is a job that a scheduler may stop at any time. A team of workers follows random
// walkers until SIGTERM or SIGINT comes. The job then saves them, and its next run goes on from there.
// The file job.sh runs it under Slurm. NumPy reads the checkpoint, as records.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

// A walker holds all its own state, so that one file is a whole checkpoint.
type walker struct {
	Steps    int64 `npy:"steps"`
	Position int64 `npy:"position"`
}

const walkers, stepsInARound = 1000, 1000

var walk = worker.DefineTeam("walk", func(_ *lifecycle.Scope, m *worker.Member, all *shm.Array[walker]) (struct{}, error) {
	from, to := m.Share(len(all.Data()))
	for i := from; i < to; i++ {
		w := &all.Data()[i]
		random := rand.NewPCG(uint64(i), uint64(w.Steps))
		for range stepsInARound {
			w.Steps, w.Position = w.Steps+1, w.Position+int64(random.Uint64()&2)-1
		}
	}
	return struct{}{}, nil
})

func main() {
	worker.Main()
	path := flag.String("file", "walkers.npy", "the checkpoint")
	steps := flag.Int64("steps", 1e12, "steps of each walker after which the work is done")
	flag.Parse()
	// The handler stays until the end, since a scheduler may send its signal more than once.
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := lifecycle.Run("job", func(s *lifecycle.Scope) error { return run(stopped, s, os.Stdout, *path, *steps) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "checkpoint:", err)
		os.Exit(1)
	}
}

func run(stopped context.Context, s *lifecycle.Scope, w io.Writer, path string, steps int64) error {
	all, err := shm.Load[walker](s, path)
	if errors.Is(err, fs.ErrNotExist) {
		all, err = shm.NewArray[walker](s, shm.Shape{walkers})
	}
	if err != nil {
		return err
	}
	if len(all.Data()) == 0 {
		return fmt.Errorf("%s holds no walkers; remove it to start anew", path)
	}
	// The timeout is for a worker that hangs. It leaves out the time for which the job is suspended.
	team, err := worker.StartTeam(s, runtime.NumCPU(), worker.Timeout(5*time.Second))
	if err != nil {
		return err
	}
	first := &all.Data()[0]
	fmt.Fprintln(w, "starting at step", first.Steps)
	for first.Steps < steps && stopped.Err() == nil {
		// The signal must not cancel a round, which would leave some walkers ahead of others.
		if _, err := walk.Call(context.WithoutCancel(stopped), team, all); err != nil {
			return err
		}
	}
	if err := all.Save(path); err != nil {
		return err
	}
	fmt.Fprintln(w, "saved at step", first.Steps)
	return nil
}
