// Probe is the part of the benchmark live that is built twice, with the tag ctrace and
// without. For each line of input it takes one turn at a workload, and prints the
// nanoseconds of processor time for one operation.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/units"
)

const rate = 512 << 10

// A workload calls serve with a function that takes one turn, and returns how many
// operations that was.
type workload func(serve func(turn func() int))

var (
	workloads = map[string]workload{"http": serveHTTP}
	// A filler calls measure while it holds a large C heap.
	fillers = map[string]func(measure func()){}
	setting string
)

func main() {
	if len(os.Args) != 3 || workloads[os.Args[1]] == nil {
		log.Fatal("usage: probe WORKLOAD idle|profile|watch|accuracy; each workload but http needs its build tag")
	}
	name := os.Args[1]
	switch setting = os.Args[2]; setting {
	case "accuracy":
		printAccuracy(name)
		return
	case "profile":
		chook.Profile.SetRate(rate, nil)
	}
	workloads[name](func(turn func() int) {
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			before := processorTime()
			operations := turn()
			fmt.Println(float64(processorTime()-before) / float64(operations))
		}
	})
}

func processorTime() int64 {
	var t unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t))
	return t.Nano()
}

// printAccuracy sets the profile's total against what glibc says has been added.
func printAccuracy(name string) {
	const runs = 20
	var errors []float64
	var truth int64
	for range runs {
		chook.Profile.SetRate(0, nil)
		chook.Profile.SetRate(rate, nil)
		before := must(chook.Profile.Totals()).InUse
		fillers[name](func() {
			var estimate int64
			for _, site := range chook.Profile.Live() {
				estimate += site.Bytes
			}
			truth = must(chook.Profile.Totals()).InUse - before
			errors = append(errors, 100*(float64(estimate)/float64(truth)-1))
		})
	}
	slices.Sort(errors)
	fmt.Printf("%s: of %s, the profile is off by %+.1f%% (%+.1f to %+.1f in %d runs)\n", name, units.Bytes(truth), errors[runs/2], errors[0], errors[runs-1], runs)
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
