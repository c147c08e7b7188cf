package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

const jacobiWork = "a 256×256 Jacobi sweep on 2 pinned workers"

var teamComparisons = []comparison{
	{work: jacobiWork, peerName: "2 goroutines and a `WaitGroup`", faster: 1 / 1.15, ours: timed(jacobiOnTeam), peer: timed(jacobiWithWaitGroup)},
	{work: jacobiWork, peerName: "2 goroutines that spin at a barrier", faster: 1 / 1.15, ours: timed(jacobiOnTeam), peer: timed(jacobiSpinning)},
	{
		work: jacobiWork + ", all busy", peerName: "2 goroutines and a `WaitGroup`",
		faster: 1 / 1.15, ours: besideBusyProcesses(timed(jacobiOnTeam)), peer: besideBusyProcesses(timed(jacobiWithWaitGroup)),
	},
}

const gridSide, sweepers = 256, 2

// grids are the old and the new, which change places with each sweep.
type grids [2][]float64

// warm keeps every value clear of the denormal ones, which are slow.
func (g grids) warm() grids {
	fill(g[0], 1)
	fill(g[1], 1)
	return g
}

// sweep does the nth sweep over some of the inner rows.
//
//go:noinline
func (g grids) sweep(nth, from, to int) {
	now, next := g[nth%2], g[1-nth%2]
	for row := from + 1; row <= to; row++ {
		for i := row*gridSide + 1; i < (row+1)*gridSide-1; i++ {
			next[i] = (now[i-gridSide] + now[i+gridSide] + now[i-1] + now[i+1]) / 4
		}
	}
}

type jacobi struct {
	Grids  [2]*shm.Array[float64]
	Sweeps int
}

func (j jacobi) data() grids { return grids{j.Grids[0].Data(), j.Grids[1].Data()} }

var relax = worker.DefineTeam("relax", func(_ *lifecycle.Scope, m *worker.Member, in jacobi) (_ struct{}, err error) {
	g := in.data()
	from, to := m.Share(gridSide - 2)
	for nth := 0; nth < in.Sweeps && err == nil; nth++ {
		g.sweep(nth, from, to)
		err = m.Barrier()
	}
	return struct{}{}, err
})

var jacobiOnTeam = scoped(func(b *testing.B, s *lifecycle.Scope) {
	in := jacobi{Sweeps: 2}
	for i := range in.Grids {
		in.Grids[i] = must(shm.NewArray[float64](s, shm.Shape{gridSide, gridSide}))
	}
	in.data().warm()
	team := must(worker.StartTeam(s, sweepers, worker.Pin()))
	must(relax.Call(background, team, in))
	in.Sweeps = b.N
	b.ResetTimer()
	must(relax.Call(background, team, in))
	b.StopTimer()
})

func heapGrids() grids {
	return grids{make([]float64, gridSide*gridSide), make([]float64, gridSide*gridSide)}.warm()
}

// onGoroutines runs fn on one for each share of the rows.
func onGoroutines(fn func(from, to int)) {
	const rows = (gridSide - 2) / sweepers
	var wg sync.WaitGroup
	for i := range sweepers {
		wg.Go(func() { fn(i*rows, (i+1)*rows) })
	}
	wg.Wait()
}

func jacobiWithWaitGroup(b *testing.B) {
	g := heapGrids()
	for nth := 0; b.Loop(); nth++ {
		onGoroutines(func(from, to int) { g.sweep(nth, from, to) })
	}
}

func jacobiSpinning(b *testing.B) {
	g := heapGrids()
	var arrivals atomic.Int64
	b.ResetTimer()
	onGoroutines(func(from, to int) {
		for nth := range b.N {
			g.sweep(nth, from, to)
			arrivals.Add(1)
			for looks := 1; arrivals.Load() < int64(nth+1)*sweepers; looks++ {
				if looks%1024 == 0 {
					runtime.Gosched()
				}
			}
		}
	})
}
