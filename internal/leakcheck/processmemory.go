package leakcheck

import (
	"slices"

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
		tree := procfs.Tree(d.PIDs)
		if m, err := procfs.TotalMemory(tree); err == nil { // Otherwise they have ended.
			path := r.Entry.Path(r)
			it := item{kind: ProcessMemory, name: path, class: path, scope: path, stack: l.stackOf(r).Frames()}
			for _, pid := range tree {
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

// A process is one part of a site's memory. Those that are not workers are told apart only by name.
type process struct {
	name   string
	worker int // is its pid, if it is a worker
}

func (s schedule) processGrows(c curve) bool {
	return s.isDense(c, floor{inAll: processFloor}) || s.isSparse(c, processFloor*3/4, processFloor/4)
}

// processesLeak judges the memory of a site's processes. That of a worker is an estimate, whose
// errors add up over a team and would hide a leak in one, so each is also judged by itself. Where
// workers drift, as the race detector's own memory makes them, only a straight sum counts.
func (s schedule) processesLeak(sum curve, byProcess map[process]*curve, workersDrift bool) bool {
	workers := 0
	for p, c := range byProcess {
		if p.worker == 0 {
			continue
		}
		if s.processGrows(*c) {
			return true
		}
		workers++
	}
	return s.processGrows(sum) && (!workersDrift || workers < 2 || s.isStraight(sum))
}

// onlyGrowing narrows a site to the processes that grow by themselves, so that the report names
// those and gives their rate. If only the sum grows, it returns the whole.
func (s schedule) onlyGrowing(whole *series) *series {
	part := &series{site: whole.site, latest: whole.latest}
	var names []string
	for p, c := range whole.byProcess {
		if s.processGrows(*c) {
			names = append(names, p.name)
			for n := range c {
				part.bytes[n] += c[n]
			}
		}
	}
	if len(names) == 0 {
		return whole
	}
	slices.Sort(names)
	part.latest.Names = addExamples(nil, names...)
	return part
}
