package main

import (
	"os/exec"
	"runtime"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

var contentionComparisons = []comparison{}

// besideBusyProcesses measures beside one busy process for each processor.
func besideBusyProcesses(measure side) side {
	return func() (r result, err error) {
		err = lifecycle.Run("load", func(s *lifecycle.Scope) (err error) {
			for range runtime.NumCPU() {
				must(proc.Start(s, exec.Command("sh", "-c", "while :; do :; done")))
			}
			r, err = measure()
			return err
		})
		return r, err
	}
}
