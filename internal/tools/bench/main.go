// Bench measures Tenure beside its peers, in one run, and prints the ratios.
//
//	go -C internal/tools/bench run . [-run REGEXP] [-rounds N] [-time D]
//
// Each comparison alternates between its two sides for several rounds, so that
// both meet the same noise. Tracing is off. It is a module of its own so that
// the peers stay out of the library's go.mod.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"testing"

	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/shm/worker"
)

// A comparison is one piece of work done two ways.
type comparison struct {
	work, peerName string
	ours, peer     side

	// The target is met when the peer's time over ours is at least faster.
	// Without one, the comparison is only shown.
	faster    float64
	maxAllocs *int64
}

// A side takes one measurement.
type side func() (result, error)

type result struct {
	ns     float64 // for one operation
	allocs int64
	remark string
}

func allocs(n int64) *int64 { return &n }

// timed measures a benchmark function.
func timed(fn func(*testing.B)) side {
	return func() (result, error) {
		r := testing.Benchmark(fn)
		return result{ns: float64(r.T.Nanoseconds()) / float64(r.N), allocs: r.AllocsPerOp()}, nil
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func main() {
	worker.Main()
	echoIfAsked()
	testing.Init()
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	pattern := flags.String("run", "", "run only the comparisons whose work matches this `regexp`")
	rounds := flags.Int("rounds", 7, "measurements of each side")
	benchtime := flags.String("time", "300ms", "length of one measurement, as for go test -benchtime")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	flags.StringVar(&python, "python", "python3", "a Python that has Gymnasium")
	flags.StringVar(&julia, "julia", "julia", "the Julia to compare with")
	check(flags.Parse(os.Args[1:]))
	check(flag.Set("test.benchtime", *benchtime))
	tracing.Set(tracing.Off)
	scratch = must(os.MkdirTemp("", "bench"))
	defer func() { check(os.RemoveAll(scratch)) }()
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}

	selected := must(regexp.Compile(*pattern))
	fmt.Println("| work | peer | Tenure | the peer | ratio (range) | target | |\n|---|---|---|---|---|---|---|")
	for _, c := range slices.Concat(scopeComparisons, scaleComparisons, memoryComparisons, processComparisons, arrayComparisons, fileComparisons, teamComparisons, environmentComparisons(), contentionComparisons, trainingComparisons, checkComparisons) {
		if selected.MatchString(c.work) {
			fmt.Printf("| %s | %s | %s |\n", c.work, c.peerName, c.measure(max(*rounds, 1)))
		}
	}
}

func (c comparison) measure(rounds int) string {
	var ours, peer, ratios []float64
	var last, lastPeer result
	for range rounds {
		var err error
		if lastPeer, err = c.peer(); err == nil {
			last, err = c.ours()
		}
		if err != nil {
			return fmt.Sprintf("| | | %s | skipped: %v", c.target(), err)
		}
		ours, peer, ratios = append(ours, last.ns), append(peer, lastPeer.ns), append(ratios, lastPeer.ns/last.ns)
	}

	verdict := "met"
	if c.faster == 0 {
		verdict = ""
	} else if median(ratios) < c.faster || c.maxAllocs != nil && last.allocs > *c.maxAllocs {
		verdict = "MISSED"
	}
	if c.maxAllocs != nil {
		last.remark += fmt.Sprintf(", %d alloc", last.allocs)
	}
	ratio := fmt.Sprintf("%s× faster (%s–%s)", short(median(ratios)), short(slices.Min(ratios)), short(slices.Max(ratios)))
	if median(ratios) < 1 {
		ratio = fmt.Sprintf("%s× the time (%s–%s)", short(1/median(ratios)), short(1/slices.Max(ratios)), short(1/slices.Min(ratios)))
	}
	return fmt.Sprintf("%s%s | %s%s | %s | %s | %s",
		duration(median(ours)), last.remark, duration(median(peer)), lastPeer.remark, ratio, c.target(), verdict)
}

func (c comparison) target() (text string) {
	switch {
	case c.faster == 0:
		return "none"
	case c.faster == 1:
		text = "no slower"
	case c.faster > 1:
		text = fmt.Sprintf("%.3g× faster", c.faster)
	default:
		text = fmt.Sprintf("within %.3g×", 1/c.faster)
	}
	if c.maxAllocs != nil {
		text += fmt.Sprintf(", %d alloc", *c.maxAllocs)
	}
	return text
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// short gives three significant digits, with no exponent.
func short(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func duration(ns float64) string {
	switch {
	case ns >= 1e6:
		return short(ns/1e6) + " ms"
	case ns >= 1e3:
		return short(ns/1e3) + " µs"
	}
	return short(ns) + " ns"
}
