//go:build linux && !tenure_posix

package watch

import (
	"math"

	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/procfs"
)

// A limit is the most of a resource that a process can have. The zero value is no limit.
type limit struct {
	Amount int64  `json:"amount"`
	Name   string `json:"name"` // is safe to print
}

// readLimits returns the tightest limit on each resource of a process. Where other processes share
// one, it is what this one has in totals plus what is still free.
func readLimits(pid int, totals [resourceCount]row) (limits [resourceCount]limit) {
	tighten := func(r resource, amount int64, name string) {
		if amount > 0 && (limits[r].Amount == 0 || amount < limits[r].Amount) {
			limits[r] = limit{amount, name}
		}
	}
	soft := func(title string) int64 {
		n, _ := procfs.SoftLimit(pid, title) // One that cannot be read is left out.
		return int64(min(n, math.MaxInt64))
	}
	tighten(descriptors, soft("Max open files"), "RLIMIT_NOFILE")
	tighten(mappings, procfs.MaxMappings(), "vm.max_map_count")
	tighten(addressSpace, soft("Max address space"), "RLIMIT_AS")
	if free, bound := procfs.AvailableMemoryOf(pid); bound != "" {
		tighten(memory, totals[memory].amount+free, "the memory of "+plain.Text(bound))
	}

	free, bound := procfs.AvailableTasks(pid)
	status, _ := procfs.StatusOf(pid)
	if most := soft("Max processes"); most > 0 && status.User != 0 { // The kernel exempts root.
		if left := max(most-procfs.CountTasks(status.User), 0); left < free {
			free, bound = left, "RLIMIT_NPROC"
		}
	}
	if bound != "" {
		tighten(threads, totals[threads].amount+free, plain.Text(bound))
		tighten(descendants, totals[descendants].amount+free, plain.Text(bound))
	}
	return limits
}
