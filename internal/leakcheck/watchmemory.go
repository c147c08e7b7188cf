package leakcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// watchedMemory is the anonymous memory of this process and of the programs that it had
// started by the first look. It is the only sign of a leak that no profile sees.
type watchedMemory struct {
	own, inGo, outsideGo, addressSpace levels

	kept    levels // is what malloc keeps of the memory that has been freed, if ctrace can tell
	keptNow int64  // comes with each look at the C heap

	programs map[int]*watchedProgram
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
	m.inGo[n] = goMemory()
	// Go counts pages that it has yet to touch, and touching them is no growth outside it.
	m.outsideGo[n], m.kept[n] = max(m.own[n]-m.inGo[n], 0), m.keptNow
	for pid, p := range m.programs {
		status, err := procfs.StatusOf(pid)
		if now, _ := procfs.Stat(pid); err != nil || now.Started != p.Started {
			delete(m.programs, pid)
		}
		p.bytes[n] = status.Anonymous + status.Swapped
	}
}

// thisProcess begins the name of a process's own memory. A worker's owner says which process that is.
const thisProcess = "this process"

// concludeOwn is given what has been found so far, and the growth of the heaps, which may
// account for this process's. The race detector multiplies memory, so a part will do.
func (m *watchedMemory) concludeOwn(t timeline, others []grown, inHeaps int64) (found []grown, notes []string) {
	explained := inHeaps
	if t.grows(&m.inGo, heapFloor) { // It may be garbage, which no profile shows.
		explained += t.gained(&m.inGo)
	}
	for _, f := range others {
		if !f.Kind.isHeap() {
			explained += f.Usage.Bytes
		}
	}
	const name = thisProcess + ", outside Go's heap"
	switch gain := t.gained(&m.outsideGo); {
	case !t.grows(&m.own, processFloor) || !t.grows(&m.outsideGo, processFloor) || 4*explained >= gain:
		return nil, nil
	case 2*t.gained(&m.kept) >= gain:
		return nil, []string{"the process has gained " + units.Bytes(gain) + ", but that is memory which has been freed and malloc keeps; " +
			"if it goes on, set MALLOC_ARENA_MAX=2, or call malloc_trim now and then"}
	default:
		return []grown{t.grownBy(Leak{Kind: ProcessMemory, Names: []string{name}}, name, 0, gain-explained)}, nil
	}
}

func (m *watchedMemory) grownPrograms(t timeline, config *Config) (found []grown) {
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
