// Episodes runs a simulator's outer loop, and shows from the kernel's own counts
// that it ends holding exactly what it held at the start. Outside Linux the leak
// checker shows it.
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
	"os/exec"

	"github.com/tenure/tenure/examples/internal/census"
	"github.com/tenure/tenure/lifecycle"
)

func main() {
	echoIfAsked()
	n := flag.Int("n", 1000, "number of episodes")
	dir := flag.String("assets", "", "`directory` of asset files (default: this program and some system files)")
	leak := flag.Bool("leak", false, "forget a Close, and print the leak report")
	flag.Parse()
	var err error
	if *leak && os.Getenv("TENURE_TRACE") != "1" {
		err = runTraced()
	} else {
		err = run(os.Stdout, *n, *dir, *leak)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "episodes:", err)
		os.Exit(1)
	}
}

// runTraced sees to it that a leak report has stacks. Tenure reads TENURE_TRACE once, as
// the program starts, so this runs the program again, and exits as that does.
func runTraced() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TENURE_TRACE=1"), os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return fmt.Errorf("running again with TENURE_TRACE=1: %w", err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

func run(w io.Writer, n int, dir string, leak bool) (err error) {
	if n < 1 {
		return fmt.Errorf("-n is %d; ask for one episode or more", n)
	}
	assets, err := findAssets(dir)
	if err != nil {
		return err
	}
	scope := lifecycle.NewScope("run")
	defer scope.CloseInto(&err)
	ledger, err := census.Open()
	if err != nil {
		return err
	}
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
