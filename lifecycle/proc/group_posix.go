//go:build darwin || (linux && tenure_posix)

package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"go.uber.org/multierr"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

func canSupervise() error {
	return fmt.Errorf("%w: macOS has no subreapers, so a descendant that leaves the process group cannot be followed; keep servers in the foreground",
		errors.ErrUnsupported)
}

// treeFDs counts the pipe to the watcher, and the queue that tells of the exit.
func treeFDs(*config) int { return 2 }

// A child is the command of a group, as its parent holds it.
type child struct {
	watcher *watcher
	queue   int
	visible *os.Process // is cmd.Process
}

// spawn starts the command in the process group of a new watcher, so that at no moment could
// it outlive this program. One that must be in another group is unwatched while it starts.
func (p *Process) spawn(_ *config, givenUp *wait.Event) (err error) {
	cmd, g, attr := p.command.Cmd, new(group), new(syscall.SysProcAttr)
	if cmd.SysProcAttr != nil {
		*attr = *cmd.SysProcAttr
	}
	if err := refuseTracing(attr); err != nil {
		return err
	}
	if err := sys.Call("kqueue", func() (err error) { g.queue, err = openExitQueue(); return err }); err != nil {
		return err
	}
	if g.watcher, err = startWatcher(givenUp); err != nil {
		return multierr.Append(err, sys.Close(g.queue))
	}
	p.guarantee = GroupOnly
	if !choosesGroup(attr) {
		attr.Setpgid, attr.Pgid = true, g.watcher.pid
	} else if joinsGroup(attr) {
		p.guarantee = CommandOnly
	}
	cmd.SysProcAttr = attr
	if err := p.command.fork(); err != nil {
		g.watcher.dismiss()
		return multierr.Append(err, sys.Close(g.queue))
	}
	g.pid, g.helper = cmd.Process.Pid, g.watcher.pid
	g.watcher.tell(g.pid)
	// The command may come to lead a group, as timeout(1) does. The watcher's is the last to be killed.
	g.ids = []int{g.pid, g.helper}

	_ = cmd.Process.Release() // The id of our own child is safe.
	g.visible = &os.Process{Pid: g.pid}
	cmd.Process = g.visible
	p.adopt(g, g.pid)
	go p.watch(g)
	return nil
}

func (g *group) backing() lifecycle.Backing {
	return lifecycle.Backing{FDs: append(descriptors(g.watcher.pipe), g.queue), PIDs: []int{g.pid, g.helper}}
}

func (g *group) awaitExit() { awaitExitIn(g.queue, g.pid) }

// reap waits for the groups, which have been killed, and takes the command's status. It does
// so in that order since a fork can outrun a signal to a group, which must then be sent again.
func (g *group) reap() (_ syscall.WaitStatus, err error) {
	markDone(g.visible)
	for _, id := range g.ids {
		err = multierr.Append(err, awaitGroup(id, unix.SIGKILL))
	}
	g.watcher.dismiss()
	status, stolen := reapChild(g.pid)
	if stolen != nil {
		err = multierr.Append(errStolen, err)
	}
	return status, multierr.Append(err, sys.Close(g.queue))
}

func reapChild(pid int) (status syscall.WaitStatus, err error) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status, err
		}
	}
}

// members lists the processes of the tree's groups, and their descendants.
func (p *Process) members() []int {
	roots := p.tree.backing().PIDs
	all, _ := procfs.Select(func(int) bool { return true }) // Without it, the roots are all that is known.
	pids := slices.Clone(roots)
	for _, member := range all {
		if slices.Contains(roots, member.Group) && !slices.Contains(roots, member.PID) {
			pids = append(pids, member.PID)
		}
	}
	return procfs.Tree(pids)
}
