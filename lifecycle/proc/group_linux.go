//go:build !tenure_posix

package proc

import (
	"os"
	"runtime"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A child is the command of a group, as its parent holds it.
type child struct{ process *os.Process }

// ownGroup returns a copy of attr that starts a new process group, unless it
// says to join another.
func ownGroup(attr *syscall.SysProcAttr) *syscall.SysProcAttr {
	own := new(syscall.SysProcAttr)
	if attr != nil {
		*own = *attr
	}
	if !choosesGroup(own) {
		own.Setpgid, own.Pgid = true, 0
	}
	if own.Pdeathsig == 0 {
		own.Pdeathsig = syscall.SIGKILL
	}
	return own
}

func (p *Process) spawnGroup() error {
	cmd := p.command.Cmd
	cmd.SysProcAttr = ownGroup(cmd.SysProcAttr)
	joins := joinsGroup(cmd.SysProcAttr)
	var err error
	started := wait.Event{Remote: true}
	go func() {
		// Pdeathsig fires when the spawning thread ends, as it does if another
		// goroutine locks it and exits. So keep the thread until the child is gone.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err = p.command.fork()
		if err != nil {
			started.Set()
			return
		}
		g := &group{child: child{cmd.Process}, pid: cmd.Process.Pid}
		p.guarantee = CommandOnly
		if !joins {
			g.ids, p.guarantee = []int{g.pid}, GroupOnly
		}
		p.adopt(g, g.pid)
		started.Set()
		p.watch(g)
	}()
	started.Wait() // Nothing can interrupt fork and exec.
	return err
}

func (g *group) backing() lifecycle.Backing { return lifecycle.Backing{PIDs: []int{g.pid}} }

func (g *group) awaitExit() { waitid(g.pid, 0) }

// reap takes the command's status, and waits for the rest of its group, which has been killed.
func (g *group) reap() (status syscall.WaitStatus, _ error) {
	state, err := g.process.Wait()
	if err != nil {
		err = errStolen
		_ = g.process.Release() // This only closes its pidfd.
	} else {
		status = state.Sys().(syscall.WaitStatus)
	}
	for _, id := range g.ids {
		err = multierr.Append(err, awaitGroup(id, 0))
	}
	return status, err
}
