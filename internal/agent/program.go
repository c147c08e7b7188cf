package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/tracing"
)

// An Exit is the report on a program.
type Exit struct {
	Version int              `json:"version"`
	Rank    *int             `json:"rank,omitempty"`
	Lost    Report           `json:"lost"`
	Held    []leakcheck.Leak `json:"held,omitempty"`
}

// StartProgram is called while a program initialises. It returns the function that reports on
// it, which does so once however often it is called.
func StartProgram(settings string, stderr *os.File) (report func()) {
	s, rank := start(settings), Rank()
	original, _ := stderr.Stat() // If there is no stderr, nothing is the same file.
	tracing.Force()
	check := leakcheck.StartForProgram(s.Config)
	return sync.OnceFunc(func() {
		lost, held := check.FinishAtExit()
		exit := Exit{Version, rank, Report{Version, lost}, held}
		text := exit.text()
		if s.Report != "" {
			if err := SaveJSON(s.Report, exit); err != nil {
				text += "tenure: the report could not be saved: " + plain.Text(err.Error()) + "\n"
			}
		}
		// The program may have closed even this, and given its number to a file of its own.
		if now, err := stderr.Stat(); err == nil && os.SameFile(original, now) {
			fmt.Fprint(stderr, text) // One write keeps the lines of a rank together.
		}
	})
}

// Rank returns the rank that mpirun or srun has given this process, or nil.
func Rank() *int {
	for _, name := range []string{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"} {
		if rank, err := strconv.Atoi(os.Getenv(name)); err == nil {
			return &rank
		}
	}
	return nil
}

func (e Exit) text() string {
	text := "tenure: at exit, " + textOf(e.Lost.Report) + "\n"
	if len(e.Held) > 0 {
		text += "\nstill held at exit, which is no leak:\n    " + strings.Join(leakcheck.HeldLines(e.Held), "\n    ") + "\n"
	}
	if e.Rank == nil {
		return text
	}
	var labelled strings.Builder
	for line := range strings.Lines(text) {
		fmt.Fprintf(&labelled, "[rank %d] %s", *e.Rank, line)
	}
	return labelled.String()
}
