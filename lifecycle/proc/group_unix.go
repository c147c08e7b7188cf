//go:build linux || darwin

package proc

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/peek"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/wait"
)

// A group holds a tree by its process group. The command is left unreaped until
// the last signal has been sent, because that keeps its id from being reused.
type group struct {
	child
	pid    int
	ids    []int // are the process groups that are the tree's own
	helper int   // is a member that is no part of the tree, or zero

	mu     sync.Mutex
	reaped bool
	asked  bool
	killed bool
}

// joinsGroup reports whether attr puts the command in somebody else's process group.
func joinsGroup(attr *syscall.SysProcAttr) bool { return attr.Pgid != 0 && !attr.Setsid }

// choosesGroup reports whether attr says which process group the command is to be in.
func choosesGroup(attr *syscall.SysProcAttr) bool {
	return attr.Setsid || attr.Setpgid || attr.Foreground
}

func refuseTracing(attr *syscall.SysProcAttr) error {
	if attr != nil && attr.Ptrace {
		return errors.New("a tracer must wait for its child itself; start a command with SysProcAttr.Ptrace through os/exec")
	}
	return nil
}

func (g *group) signal(sig syscall.Signal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped || hasExited(g.pid) {
		return os.ErrProcessDone
	}
	return os.NewSyscallError("kill", unix.Kill(g.pid, sig))
}

// A stopped process handles SIGTERM only once it runs again.
func (g *group) terminate() { _ = g.stop(unix.SIGTERM, unix.SIGCONT) } // A later kill meets the same error.

func (g *group) kill() error { return g.stop(unix.SIGKILL) }

func unkillable(pid int) error {
	return fmt.Errorf("%w: process %d has changed its user, so it cannot be killed and is still running; end it as that user", unix.EPERM, pid)
}

func (g *group) stop(signals ...syscall.Signal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped {
		return nil
	}
	running := !hasExited(g.pid)
	g.asked = g.asked || running
	for _, sig := range signals {
		g.killed = g.killed || sig == unix.SIGKILL
		g.signalGroups(sig)
		// The command may have left its group.
		if id, _ := unix.Getpgid(g.pid); !slices.Contains(g.ids, id) || sig == unix.SIGKILL {
			if errors.Is(unix.Kill(g.pid, sig), unix.EPERM) && running {
				return unkillable(g.pid)
			}
		}
	}
	return nil
}

func (g *group) signalGroups(sig syscall.Signal) {
	for _, id := range g.ids {
		_ = unix.Kill(-id, sig) // It fails if nobody is left, and on macOS with EPERM if only zombies are.
	}
}

func (g *group) wait() exit {
	g.awaitExit()
	// The grace period is for the others too: a wrapper script ends at once.
	wait.Poll(0, func() bool {
		g.mu.Lock()
		graceful := g.asked && !g.killed
		g.mu.Unlock()
		return !graceful || !slices.ContainsFunc(g.ids, func(id int) bool { return survivorOf(id, g.helper) != 0 })
	})

	g.mu.Lock()
	g.signalGroups(unix.SIGKILL)
	g.reaped = true
	e := exit{asked: g.asked}
	g.mu.Unlock()
	status, err := g.reap()
	e.status, e.err = statusOf(status), err
	return e
}

func statusOf(s syscall.WaitStatus) status {
	if !s.Signaled() {
		return status{code: s.ExitStatus()}
	}
	faults := []syscall.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGABRT}
	return status{code: -1, signal: s.Signal(), crashed: slices.Contains(faults, s.Signal())}
}

var errStolen = errors.New("something else in this program took its exit status; do not call cmd.Wait, wait for any child, or ignore SIGCHLD")

// awaitGroup waits for the members of a group that has been sent SIGKILL, and sends again at each
// look. That must be zero once the id could name another group, which is also why the wait is bounded.
func awaitGroup(id int, again syscall.Signal) error {
	var survivor int
	settled := wait.Poll(killPatience, func() bool {
		survivor = 0
		if !errors.Is(unix.Kill(-id, again), unix.ESRCH) {
			survivor = survivorOf(id, 0)
		}
		return survivor == 0 || errors.Is(unix.Kill(survivor, 0), unix.EPERM)
	})
	switch {
	case !settled:
		return fmt.Errorf("process %d of its group is still there %v after SIGKILL; it may be stuck on a disk or device", survivor, killPatience)
	case survivor != 0:
		return unkillable(survivor)
	}
	return nil
}

// survivorOf returns a live member of a group other than except, or zero. It ignores zombies,
// which only their new parent can reap.
func survivorOf(id, except int) int {
	members, _ := procfs.Group(id) // Without /proc there is nobody to wait for.
	if i := slices.IndexFunc(members, func(p procfs.Process) bool { return !p.Dead() && p.PID != except }); i >= 0 {
		return members[i].PID
	}
	return 0
}

// markDone makes the Signal and Kill of a process that package os does not wait for fail from
// now on, as Wait would. Package os has no sound way: Wait works only on a child;
// a pidfd would stay open until the collector ran; and Release sets Pid to -1, under
// a caller who may be reading it, and who would signal every process with that.
func markDone(p *os.Process) {
	if state := peek.Field[atomic.Uint32](reflect.ValueOf(p).Elem(), "state"); state != nil {
		state.Store(1)
	}
}
