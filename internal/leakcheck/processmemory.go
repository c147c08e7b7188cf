package leakcheck

import (
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// ProcessMemory is the private memory of an owned process.
const ProcessMemory Kind = "process-memory"

// processFloor is the growth of a process that counts, in one window. Less may be a
// collected heap that has not yet reached its first collection.
const processFloor = 1 << 20

var processMemory = detector{
	what: "owned processes", unavailable: !OnLinux, growthOnly: true,
	kinds: map[Kind]wording{
		ProcessMemory: {"process", "growing", "find the leak in that program, or replace it now and then with a pool's MaxUses or sim.RestartAbove", failing},
	},
	begin: withoutBaseline(measureProcesses),
}

// measureProcesses gives its items no count, because new processes are new entries. Of a
// worker it measures only what the check inside cannot see, so its bytes may be negative.
func measureProcesses(l *look) (items []item, _ error) {
	for _, r := range l.live {
		d, _ := r.Entry.Describe(r)
		if len(d.PIDs) == 0 {
			continue
		}
		if m, err := procfs.TreeMemory(d.PIDs); err == nil { // Otherwise they have ended.
			for _, pid := range procfs.Tree(d.PIDs) {
				m.Private -= l.countedInWorkers[pid]
			}
			path := r.Entry.Path(r)
			items = append(items, item{
				kind: ProcessMemory, usage: units.Usage{Bytes: m.Private}, name: path, class: path, scope: path, stack: r.Stack.Frames(),
			})
		}
	}
	return items, nil
}
