// Actors sends 20 stateful workers a stream of small calls whose results nobody
// reads. Queues are bounded and arguments are freed once read, so each process's
// private memory at the end is what it was early on.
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
	"github.com/tenure/tenure/shm/worker"
)

const actors = 20

type transition struct {
	State  []int
	Reward float64
	Done   bool
}

type tally struct {
	States, Episodes int
	Reward           float64
}

func (t *tally) add(in transition) {
	for _, v := range in.State {
		t.States += v
	}
	t.Reward += in.Reward
	if in.Done {
		t.Episodes++
	}
}

// seen is an actor's state. Each worker has its own.
var seen tally

var (
	observe = worker.Define("observe", func(_ *lifecycle.Scope, in transition) (tally, error) {
		seen.add(in)
		return seen, nil
	})
	report = worker.Define("report", func(*lifecycle.Scope, struct{}) (tally, error) { return seen, nil })
)

func main() {
	worker.Main()
	n := flag.Int("n", 100_000, "number of calls to each actor")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *n); err != nil {
		fmt.Fprintln(os.Stderr, "actors:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, n int) error {
	if n < 1 {
		return fmt.Errorf("-n is %d; ask for one call or more", n)
	}
	ledger, err := census.Open()
	if err != nil {
		return err
	}
	err = lifecycle.Run("run", func(s *lifecycle.Scope) error {
		team, err := worker.StartTeam(s, actors)
		if err != nil {
			return err
		}
		return errors.Join(ledger.Sample(), drive(ctx, w, team, n))
	})
	return errors.Join(err, ledger.Settle(w))
}

func drive(ctx context.Context, w io.Writer, team *worker.Team, n int) (err error) {
	var want tally
	var early []int64
	in, began, earlyAt := transition{State: make([]int, 20)}, time.Now(), min(n/5+1, 20_000)
	for call := 1; call <= n; call++ {
		in.State[call%len(in.State)], in.Reward, in.Done = call, float64(call%10), call%100 == 0
		want.add(in)
		for i := range team.Len() {
			if err := observe.Send(ctx, team.Worker(i), in); err != nil {
				return err
			}
		}
		census.Progress(w, call, n, "calls to each actor")
		if call == earlyAt {
			if early, err = privateMemory(ctx, team); err != nil {
				return err
			}
		}
	}
	late, err := privateMemory(ctx, team)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "\n%.0f calls a second\n\n%-16s%14s%14s\n", float64(n*actors)/time.Since(began).Seconds(),
		"private memory", "at "+census.Number(earlyAt), "at "+census.Number(n))
	for i := range late {
		name := fmt.Sprint("actor ", i)
		if i == actors {
			name = "this process"
		}
		fmt.Fprintf(w, "%-16s%14s%14s\n", name, census.Bytes(early[i]), census.Bytes(late[i]))
	}

	tallies, err := report.Map(ctx, team, make([]struct{}, actors))
	for i, got := range tallies {
		if got != want {
			err = errors.Join(err, fmt.Errorf("actor %d has %+v, not %+v", i, got, want))
		}
	}
	return err
}

// privateMemory measures every actor, and then this process.
func privateMemory(ctx context.Context, team *worker.Team) (sizes []int64, err error) {
	if err := team.Flush(ctx); err != nil {
		return nil, err
	}
	for i := range team.Len() {
		m, err := team.Worker(i).Process().Memory()
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, m.Private)
	}
	own, err := census.PrivateMemory()
	return append(sizes, own), err
}
