package leakcheck

import (
	"fmt"
	"maps"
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
			it := item{kind: ProcessMemory, name: path, class: path, scope: path, stack: r.Stack.Frames()}
			it.process = process{path: path, pid: d.PIDs[0]}
			for _, pid := range tree {
				if counted, isWorker := l.countedInWorkers[pid]; isWorker {
					m.Private, it.process.isWorker = m.Private-counted, true
				}
			}
			it.usage = units.Usage{Bytes: m.Private}
			items = append(items, it)
		}
	}
	return items, nil
}

// A process is one part of a site's memory: a command, with all that it has started.
type process struct {
	path     string
	pid      int
	isWorker bool // says that its memory is only what its own check cannot see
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
		if !p.isWorker {
			continue
		}
		if s.processGrows(*c) {
			return true
		}
		workers++
	}
	return s.processGrows(sum) && (!workersDrift || workers < 2 || s.isStraight(sum))
}

// growersFirst returns a site of processes as the report is to have it: those that grow by
// themselves are named first, and the rest count only if they leak without them.
func (s schedule) growersFirst(whole *series, workersDrift bool) *series {
	var names []string
	var growers curve
	rest, others, namesakes := whole.bytes, maps.Clone(whole.byProcess), map[string]int{}
	for p := range whole.byProcess {
		namesakes[p.path]++
	}
	for p, c := range whole.byProcess {
		if !s.processGrows(*c) {
			continue
		}
		name := p.path
		if namesakes[name] > 1 {
			name = fmt.Sprintf("%s (pid %d)", name, p.pid)
		}
		names = append(names, name)
		delete(others, p)
		for n := range c {
			growers[n], rest[n] = growers[n]+c[n], rest[n]-c[n]
		}
	}
	slices.Sort(names)
	told := &series{site: whole.site, latest: whole.latest, bytes: growers}
	if len(names) == 0 || s.processesLeak(rest, others, workersDrift) {
		names, told.bytes = append(names, whole.latest.Names...), whole.bytes
	}
	told.latest.Names = addExamples(nil, names...)
	return told
}
