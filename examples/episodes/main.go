// Episodes runs a simulator's outer loop, and shows from the kernel's own counts
// that it ends holding exactly what it held at the start.
//
// Each episode maps asset files, draws into a shared frame, takes scratch memory
// from an arena and talks to a child process. Try it without the collector:
//
//	ulimit -n 256; GOGC=off go run ./examples/episodes
//
// With -leak it forgets one Close, and prints the leak checker's report.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/lifecycle"
)

func main() {
	n := flag.Int("n", 1000, "number of episodes")
	dir := flag.String("assets", "", "`directory` of asset files (default: this program and some system files)")
	leak := flag.Bool("leak", false, "forget a Close, and print the leak report")
	flag.Parse()
	var err error
	if *leak {
		err = ensureTracing()
	}
	if err == nil {
		err = run(os.Stdout, *n, *dir, *leak)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "episodes:", err)
		os.Exit(1)
	}
}

// ensureTracing sees to it that a leak report has stacks. Tenure reads TENURE_TRACE
// once, as the program starts, so unless it is set the program starts over.
func ensureTracing() error {
	if os.Getenv("TENURE_TRACE") == "1" {
		return nil
	}
	self, err := os.Executable()
	if err := errors.Join(err, os.Setenv("TENURE_TRACE", "1")); err != nil {
		return err
	}
	err = syscall.Exec(self, os.Args, os.Environ()) // It returns only if it fails.
	return fmt.Errorf("starting again with TENURE_TRACE=1: %w; set that yourself", err)
}

func run(w io.Writer, n int, dir string, leak bool) (err error) {
	if n < 1 {
		return fmt.Errorf("-n is %d; ask for one episode or more", n)
	}
	assets, err := findAssets(dir)
	if err != nil {
		return err
	}
	ledger, err := census.Open()
	if err != nil {
		return err
	}
	scope := lifecycle.NewScope("run")
	defer scope.CloseInto(&err)
	var check *lifecycle.Check
	if leak {
		check = lifecycle.StartCheck(lifecycle.Patience(0))
	}

	for i := 0; i < n && err == nil; i++ {
		e := episode{number: i, assets: assets, forgetClose: leak, halfway: ledger.Sample}
		if err = e.play(scope); err == nil {
			census.Progress(w, i+1, n, "episodes")
		}
	}

	err = errors.Join(err, ledger.Settle(w))
	if leak {
		fmt.Fprintf(w, "\n%s\n\n", check.Finish())
	}
	return err
}
