package sys

import "runtime"

// Remedy says how to get more of each thing that can run out on this system.
var Remedy = remediesFor(runtime.GOOS)

// Remedies are clauses that can follow an "or".
type Remedies struct{ Descriptors, Memory, LockedMemory, Processes string }

func remediesFor(system string) Remedies {
	switch system {
	case "linux":
		return Remedies{"raise ulimit -n", "check ulimit -v and vm.max_map_count", "raise ulimit -l", "raise ulimit -u or the cgroup's pids.max"}
	case "windows":
		return Remedies{
			"spread the work over several processes", "enlarge the paging file",
			"raise the minimum working set with SetProcessWorkingSetSize", "check the limits of the job that this program is in",
		}
	}
	return Remedies{"raise ulimit -n", "end other programs", "raise ulimit -l", "raise ulimit -u"}
}
