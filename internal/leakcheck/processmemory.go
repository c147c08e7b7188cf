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
			path := r.Entry.Path(r)
			it := item{kind: ProcessMemory, name: path, class: path, scope: path, stack: r.Stack.Frames()}
			for _, pid := range procfs.Tree(d.PIDs) {
				if counted, isWorker := l.countedInWorkers[pid]; isWorker {
					m.Private, it.worker = m.Private-counted, pid
				}
			}
			it.usage = units.Usage{Bytes: m.Private}
			items = append(items, it)
		}
	}
	return items, nil
}

// processesLeak judges the memory of a site's processes. That of a worker is an estimate, whose
// errors add up over a team and would hide a leak in one, so each is also judged by itself. Where
// workers drift, as the race detector's own memory makes them, only a straight sum counts.
func (s schedule) processesLeak(sum curve, byWorker map[int]*curve, workersDrift bool) bool {
	grows := func(c curve) bool {
		return s.isDense(c, floor{inAll: processFloor}) || s.isSparse(c, processFloor*3/4, processFloor/4)
	}
	for _, c := range byWorker {
		if grows(*c) {
			return true
		}
	}
	return grows(sum) && (!workersDrift || len(byWorker) < 2 || s.isStraight(sum))
}
