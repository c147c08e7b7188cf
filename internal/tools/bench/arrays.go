package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

var arrayComparisons = []comparison{
	{
		work: "make, fill and close an 8 MB array in a store", peerName: "a fresh memfd",
		faster: 10, ours: timed(fillHere(true)), peer: timed(fillHere(false)),
	},
	{
		work: "the same across 4 workers", peerName: "Julia `SharedArray` with `@distributed`",
		faster: 8, ours: fillOnWorkers, peer: juliaSharedArray,
	},
	{work: "a small call, round trip", peerName: "a byte over a pipe", faster: 5, ours: timed(smallCall), peer: timed(pipeRoundTrip)},
}

var python, julia string

var cube = shm.Shape{100, 100, 100}

// fill does as Julia's broadcast does, and stores many values at a time.
func fill(values []float64, v float64) {
	block := values[:min(len(values), 1024)]
	for i := range block {
		block[i] = v
	}
	for rest := values[len(block):]; len(rest) > 0; {
		rest = rest[copy(rest, block):]
	}
}

func fillHere(stored bool) func(*testing.B) {
	return scoped(func(b *testing.B, s *lifecycle.Scope) {
		var where shm.Option
		if stored {
			where = shm.In(must(shm.NewStore(s, 1<<30)))
		}
		for b.Loop() {
			x := must(shm.NewArray[float64](s, cube, where))
			fill(x.Data(), 1)
			check(x.Close())
		}
	})
}

type quarter struct {
	X     *shm.Array[float64]
	Index int
}

var fillQuarter = worker.Define("fill", func(_ *lifecycle.Scope, in quarter) (struct{}, error) {
	size := len(in.X.Data()) / 4
	fill(in.X.Data()[in.Index*size:][:size], 1)
	return struct{}{}, nil
})

func fillOnWorkers() (result, error) {
	var shared int64
	r, err := timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		store, team := must(shm.NewStore(s, 1<<30)), must(worker.StartTeam(s, 4))
		round := func() {
			x := must(shm.NewArray[float64](s, cube, shm.In(store)))
			must(fillQuarter.Map(background, team, []quarter{{x, 0}, {x, 1}, {x, 2}, {x, 3}}))
			check(x.Close())
		}
		for round(); b.Loop(); {
			round()
		}
		shared = s.Usage().Bytes // nothing is ever given back, so this is the peak
	}))()
	r.remark = ", " + units.Bytes(shared) + " shared"
	return r, err
}

//go:embed peers/sharedarray.jl
var sharedArrayScript string

// runPeer runs another language's side, and reads the numbers that it prints.
func runPeer(cmd *exec.Cmd, numbers ...any) error {
	var out strings.Builder
	cmd.Stdout = &out
	err := lifecycle.Run("peer", func(s *lifecycle.Scope) error {
		p, err := proc.Start(s, cmd)
		if err != nil {
			return err
		}
		return p.Wait(background)
	})
	if err != nil {
		lines := strings.Split(err.Error(), "\n")
		return fmt.Errorf("%s", lines[len(lines)-1])
	}
	_, err = fmt.Sscan(out.String(), numbers...)
	return err
}

func juliaSharedArray() (r result, err error) {
	var peak int64
	err = runPeer(exec.Command(julia, "--startup-file=no", "-e", sharedArrayScript), &r.ns, &peak)
	r.remark = ", " + units.Bytes(peak) + " shared"
	return r, err
}

var increment = worker.Define("increment", func(_ *lifecycle.Scope, n int) (int, error) { return n + 1, nil })

var smallCall = scoped(func(b *testing.B, s *lifecycle.Scope) {
	w := must(worker.Start(s))
	for b.Loop() {
		sink = must(increment.Call(background, w, sink))
	}
})

var pipeRoundTrip = scoped(func(b *testing.B, s *lifecycle.Scope) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), echoVar+"=pipe")
	in, out, one := must(cmd.StdinPipe()), must(cmd.StdoutPipe()), make([]byte, 1)
	must(proc.Start(s, cmd))
	trip := func() {
		must(in.Write(one))
		must(out.Read(one))
	}
	for trip(); b.Loop(); {
		trip()
	}
})
