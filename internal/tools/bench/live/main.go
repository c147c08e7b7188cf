// Live measures what the profile of the C heap and Watch cost a program, and how near the
// profile comes to the truth.
//
//	go -C internal/tools/bench run ./live [-pairs N] [-tags TAGS] [WORKLOAD...]
//
// These costs are too small for the wall clock of a shared machine. So two processes, one
// with the feature and one without, share the same processors for many short turns, and
// each reports its processor time.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A comparison is one workload, with a feature and without.
type comparison struct {
	workload, feature string
	turns             int
	with, without     side
}

// A side is a build of the probe, and the setting that it runs with.
type side struct{ build, setting string }

var (
	plain    = side{"plain", "idle"}
	idle     = side{"traced", "idle"}
	profiled = side{"traced", "profile"}
	watching = side{"traced", "watch"}
)

var comparisons = []comparison{
	{"sqlite", "the profile, against no `ctrace`", 100, profiled, plain},
	{"sqlite", "the profile, against `ctrace` idle", 100, profiled, idle},
	{"sqlite", "nothing, against the same", 100, plain, plain},
	{"sqlite-text", "the profile, against no `ctrace`", 100, profiled, plain},
	{"sqlite-text", "the profile, against `ctrace` idle", 100, profiled, idle},
	{"mujoco", "the profile, against no `ctrace`", 100, profiled, plain},
	{"http", "`Watch`, against no `ctrace`", 1, watching, plain},
	{"http", "nothing, against the same", 1, plain, plain},
}

func main() {
	pairs := flag.Int("pairs", 9, "how many pairs of processes to start for each comparison")
	tags := flag.String("tags", "sqlite,mujoco", "the libraries that are installed")
	flag.Parse()
	dir := must(os.MkdirTemp("", "live"))
	defer func() { check(os.RemoveAll(dir)) }()
	for build, tag := range map[string]string{"plain": "", "traced": ",ctrace"} {
		cmd := exec.Command("go", "build", "-tags", *tags+tag, "-o", filepath.Join(dir, build), "./live/probe")
		cmd.Stderr = os.Stderr
		check(cmd.Run())
	}
	chosen := func(workload string) bool { return flag.NArg() == 0 || slices.Contains(flag.Args(), workload) }

	fmt.Println("| work | feature | without | cost (range) |\n|---|---|---|---|")
	for _, c := range comparisons {
		if chosen(c.workload) {
			fmt.Printf("| %s | %s | %s |\n", c.workload, c.feature, c.measure(dir, max(*pairs, 1)))
		}
	}
	for _, workload := range []string{"sqlite", "mujoco"} {
		if chosen(workload) {
			cmd := exec.Command(filepath.Join(dir, "traced"), workload, "accuracy")
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			check(cmd.Run())
		}
	}
}

// measure starts new processes for each pair, since the layout of memory is worth a percent or so.
func (c comparison) measure(dir string, pairs int) string {
	var costs, times []float64
	for pair := range pairs {
		probes := [2]*probe{start(dir, c.workload, c.with), start(dir, c.workload, c.without)}
		var ratios []float64
		for turn := range c.turns {
			probes[(pair+turn)%2].begin()
			probes[(pair+turn+1)%2].begin()
			ns := [2]float64{probes[0].result(), probes[1].result()}
			ratios, times = append(ratios, ns[0]/ns[1]), append(times, ns[1])
		}
		costs = append(costs, 100*(median(ratios)-1))
		probes[0].stop()
		probes[1].stop()
	}
	return fmt.Sprintf("%.3g µs | %+.1f%% (%+.1f to %+.1f)", median(times)/1000, median(costs), slices.Min(costs), slices.Max(costs))
}

type probe struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out io.Reader
}

func start(dir, workload string, s side) *probe {
	args := []string{filepath.Join(dir, s.build), workload, s.setting}
	if workload != "http" { // The others have one thread, and processors differ in speed from moment to moment.
		args = append([]string{"taskset", "-c", "0"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	p := &probe{cmd, must(cmd.StdinPipe()), must(cmd.StdoutPipe())}
	check(cmd.Start())
	return p
}

func (p *probe) begin() { must(fmt.Fprintln(p.in)) }

// result waits for the end of a turn, and returns the processor time of one operation.
func (p *probe) result() (ns float64) {
	must(fmt.Fscanln(p.out, &ns))
	return ns
}

func (p *probe) stop() {
	check(p.in.Close())
	check(p.cmd.Wait())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
