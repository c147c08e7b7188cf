package leakcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/procfs"
)

// watchedMemory is the anonymous memory of this process and of the programs that it had
// started by the first look. It is the only sign of a leak that no profile sees.
type watchedMemory struct {
	own, outsideGo, addressSpace levels
	programs                     map[int]*watchedProgram
}

type watchedProgram struct {
	procfs.Process
	command string
	bytes   levels
}

// beginMemory leaves out the workers, which watch themselves.
func (w *watch) beginMemory() {
	w.memory = &watchedMemory{programs: map[int]*watchedProgram{}}
	if !w.wants(&processMemory) {
		return
	}
	workers, _ := peersOf(nil)
	var pids []int
	for _, p := range workers {
		pids = append(pids, p.PID)
	}
	pids = procfs.Tree(pids)
	for _, pid := range procfs.Tree([]int{procfs.Self})[1:] {
		if p, err := procfs.Stat(pid); err == nil && !slices.Contains(pids, pid) {
			w.memory.programs[pid] = &watchedProgram{Process: p, command: p.Command()}
		}
	}
}

func (m *watchedMemory) sample(n int) {
	status, _ := procfs.StatusOf(procfs.Self) // The detectors say if there is no /proc.
	m.own[n], m.addressSpace[n] = status.Anonymous+status.Swapped, status.AddressSpace
	m.outsideGo[n] = m.own[n] - readMetric("/memory/classes/total:bytes") + readMetric("/memory/classes/heap/released:bytes")
	for pid, p := range m.programs {
		status, err := procfs.StatusOf(pid)
		if now, _ := procfs.Stat(pid); err != nil || now.Started != p.Started {
			delete(m.programs, pid)
		}
		p.bytes[n] = status.Anonymous + status.Swapped
	}
}

// conclude is given what has been found so far, and the growth of the heaps, which may
// account for this process's. The race detector multiplies memory, so a part will do.
func (m *watchedMemory) conclude(t timeline, config *Config, others []grown, inHeaps int64) (found []grown) {
	explained := inHeaps
	for _, f := range others {
		if !f.Kind.isHeap() {
			explained += f.Usage.Bytes
		}
	}
	gain := t.gained(&m.outsideGo)
	if t.grows(&m.own, processFloor) && t.grows(&m.outsideGo, processFloor) && 4*explained < gain {
		const name = "this process, outside Go's heap"
		found = append(found, t.grownBy(Leak{Kind: ProcessMemory, Names: []string{name}}, name, 0, gain))
	}
	for _, pid := range slices.Sorted(maps.Keys(m.programs)) {
		p := m.programs[pid]
		program, _, _ := strings.Cut(p.command, " ")
		if t.grows(&p.bytes, processFloor) && !config.ignoresFile(program) {
			name := fmt.Sprintf("%.120s (pid %d)", p.command, pid)
			found = append(found, t.grownBy(Leak{Kind: ProcessMemory, Names: []string{name}}, program, 0, t.gained(&p.bytes)))
		}
	}
	return found
}
