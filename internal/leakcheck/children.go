package leakcheck

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// Process is a child, running or a zombie, that no scope owns.
const Process Kind = "process"

// hasZombies is false on Windows, where a child that has exited is seen only by its handle.
const hasZombies = runtime.GOOS == "linux" || runtime.GOOS == "darwin"

var children = detector{
	what: "unowned child processes", unavailable: !hasZombies && runtime.GOOS != "windows", signed: true,
	kinds: map[Kind]wording{
		Process: {"child process", "that no scope owns", "end it and wait for it, with Wait in Go, or waitpid or pclose in C", failing},
	},
	begin: func(c *Check) (probe, error) { return probe{gained: gainedChildren}, c.listOlderChildren() },
}

func (c *Check) listOlderChildren() error {
	before, err := procfs.Children(procfs.Self)
	c.olderChildren = map[processID]bool{}
	for _, p := range before {
		c.olderChildren[idOf(p)] = true
	}
	return err
}

// A processID tells a process from a later holder of its number.
type processID struct {
	pid     int
	started uint64
}

func idOf(p procfs.Process) processID { return processID{p.PID, p.Started} }

// newChildren returns the pids of the children that were started during the check. It goes by the
// list that gainedChildren has, so that one which exits meanwhile is not passed over by both.
func (l *look) newChildren() map[int]bool {
	now, _ := l.children() // Their own detector tells of an error.
	pids := map[int]bool{}
	for _, p := range now {
		if !l.olderChildren[idOf(p)] {
			pids[p.PID] = true
		}
	}
	return pids
}

func gainedChildren(l *look) (items []item, _ error) {
	now, err := l.children()
	for _, p := range now {
		if l.olderChildren[idOf(p)] || l.owned().pids[p.PID] {
			continue
		}
		command, state := p.Command(), "running"
		if p.Dead() {
			state = "a zombie: it has exited, and nobody called Wait"
		}
		program, _, _ := strings.Cut(command, " ")
		items = append(items, item{
			kind: Process, id: idOf(p), count: 1, usage: units.Usage{Processes: 1},
			name: fmt.Sprintf("%.120s (pid %d, %s)", command, p.PID, state), class: program + state, file: program,
			clue: pidClue(p.PID), holds: commandsUnder(p.PID),
		}.signedBy(syshook.Child(p.PID)))
	}
	return items, err
}

// commandsUnder names a few of the processes below one, which are reported as part of it.
func commandsUnder(pid int) (names []string) {
	for _, below := range procfs.Tree([]int{pid})[1:] {
		p, err := procfs.Stat(below)
		if err == nil && !p.Dead() && len(names) < maxNames {
			names = append(names, fmt.Sprintf("%.60s (pid %d)", p.Command(), p.PID))
		}
	}
	return names
}
