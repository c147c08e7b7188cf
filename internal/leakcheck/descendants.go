package leakcheck

import (
	"fmt"
	"os"
	"strings"

	"github.com/tenure/tenure/internal/leakcheck/procmark"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// Descendant is a process that has outlived the child that started it.
const Descendant Kind = "descendant"

var descendants = detector{
	what: "orphaned processes", unavailable: !OnLinux, signed: true,
	kinds: map[Kind]wording{
		Descendant: {
			"orphaned process", "still running",
			"stop it before its launcher exits, or kill the launcher's whole process group; if it is a daemon that should stay, pass its program to IgnoreFile", failing,
		},
	},
	begin: func(c *Check) (probe, error) {
		if c.olderChildren == nil { // Children are not being checked.
			_ = c.listOlderChildren() // Without the list, every child is worth a scan.
		}
		mark := procmark.Set()
		return probe{gained: settled(func(l *look) ([]item, error) { return gainedDescendants(l, mark) }), end: mark.End}, nil
	},
}

// gainedDescendants reports each orphan with the processes below it.
func gainedDescendants(l *look, mark *procmark.Mark) (items []item, _ error) {
	// The children come first, so that one which is reaped meanwhile is seen by one test or the other.
	if len(l.newChildren()) == 0 && !mark.ReapedSince() {
		return nil, nil
	}
	bearers, err := mark.Bearers()
	marked := make(map[int]bool, len(bearers))
	for _, p := range bearers {
		marked[p.PID] = true
	}
	for _, p := range bearers {
		if !l.isPartOfAnother(p, marked) {
			items = append(items, describeOrphan(p).signedBy(syshook.Launcher(mark.ValueOf(p.PID))))
		}
	}
	return items, err
}

// isPartOfAnother reports whether p is a child, or is accounted for by a scope, a child or
// another orphan.
func (l *look) isPartOfAnother(p procfs.Process, marked map[int]bool) bool {
	owned := l.owned().pids
	for {
		if owned[p.PID] || owned[p.Group] || owned[p.Session] || marked[p.Parent] || p.Parent == os.Getpid() {
			return true
		}
		if p.Parent <= 1 {
			return false
		}
		parent, err := procfs.Stat(p.Parent) // It may have dropped the mark, or be a subreaper.
		if err != nil || parent.Started > p.Started {
			return false
		}
		p = parent
	}
}

func describeOrphan(p procfs.Process) item {
	command := p.Command()
	program, _, _ := strings.Cut(command, " ")
	return item{
		kind: Descendant, id: idOf(p), count: 1, usage: units.Usage{Processes: 1},
		name: fmt.Sprintf("%.120s (pid %d)", command, p.PID), class: program, file: program,
		holds: commandsUnder(p.PID), clue: launcherClue(program),
	}
}
