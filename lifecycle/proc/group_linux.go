package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"go.uber.org/multierr"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A group holds a tree by its process group. The leader is left unreaped until
// the last signal has been sent, because that keeps its id from being reused.
type group struct {
	leader *os.Process
	target int // what kill(2) takes to reach all of it

	mu     sync.Mutex
	reaped bool
	asked  bool
	killed bool
}

// ownGroup returns a copy of attr that starts a new process group, unless it
// says to join another.
func ownGroup(attr *syscall.SysProcAttr) *syscall.SysProcAttr {
	own := new(syscall.SysProcAttr)
	if attr != nil {
		*own = *attr
	}
	if !own.Setsid && !own.Setpgid && !own.Foreground {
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
	joins := cmd.SysProcAttr.Pgid != 0 && !cmd.SysProcAttr.Setsid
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
		g := &group{leader: cmd.Process, target: -cmd.Process.Pid}
		p.guarantee = GroupOnly
		if joins {
			g.target, p.guarantee = cmd.Process.Pid, CommandOnly
		}
		p.adopt(g, cmd.Process.Pid)
		started.Set()
		p.watch(g)
	}()
	_ = wait.For(&started, wait.Exits{}) // Nothing can interrupt fork and exec.
	return err
}

// fork starts the process through the system-call seam.
func (c *command) fork() (err error) {
	start := func() {
		if injected := sys.Call("fork", func() error { err = c.Start(); return nil }); injected != nil {
			err = injected
		}
	}
	if c.cpu == nil {
		start()
	} else if refused := sys.OnCPU(*c.cpu, start); refused != nil {
		return fmt.Errorf("bind it to processor %d: %w", *c.cpu, refused)
	}
	return err
}

func (g *group) backing() lifecycle.Backing { return lifecycle.Backing{PIDs: []int{g.leader.Pid}} }

func (g *group) signal(sig syscall.Signal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reaped || hasExited(g.leader.Pid, unix.WNOHANG) {
		return os.ErrProcessDone
	}
	return os.NewSyscallError("kill", unix.Kill(g.leader.Pid, sig))
}

// A stopped process handles SIGTERM only once it runs again.
func (g *group) terminate() { _ = g.stop(unix.SIGTERM, unix.SIGCONT) } // kill will meet the same error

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
	running := !hasExited(g.leader.Pid, unix.WNOHANG)
	g.asked = g.asked || running
	for _, sig := range signals {
		g.killed = g.killed || sig == unix.SIGKILL
		// The leader may have left its group.
		if unix.Kill(g.target, sig) != nil || sig == unix.SIGKILL {
			if errors.Is(unix.Kill(g.leader.Pid, sig), unix.EPERM) && running {
				return unkillable(g.leader.Pid)
			}
		}
	}
	return nil
}

// hasExited reports whether a child has exited, and leaves it unreaped.
func hasExited(pid, flags int) bool {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT|flags, nil); !errors.Is(err, unix.EINTR) {
			return err != nil || info.Signo != 0
		}
	}
}

func (g *group) wait() exit {
	pid := g.leader.Pid
	hasExited(pid, 0)
	// The grace period is for the others too: a wrapper script ends at once.
	poll(func() bool {
		g.mu.Lock()
		graceful := g.asked && !g.killed
		g.mu.Unlock()
		return !graceful || g.target > 0 || survivorOf(pid) == 0
	})

	g.mu.Lock()
	_ = unix.Kill(g.target, unix.SIGKILL) // fails if nobody is left
	g.reaped = true
	e := exit{asked: g.asked}
	g.mu.Unlock()
	state, err := g.leader.Wait()
	if err != nil {
		e.err = errStolen
		_ = g.leader.Release() // only closes its pidfd
	} else {
		e.status = state.Sys().(syscall.WaitStatus)
	}
	if g.target < 0 {
		e.err = multierr.Append(e.err, awaitGroup(pid))
	}
	return e
}

var errStolen = errors.New("something else in this program took its exit status; do not call cmd.Wait, wait for any child, or ignore SIGCHLD")

// awaitGroup waits for the members of a group that has been sent SIGKILL. The
// wait is bounded, since by now the id could name another group.
func awaitGroup(id int) (err error) {
	const patience = 10 * time.Second
	deadline := wait.Now() + patience
	poll(func() bool {
		if errors.Is(unix.Kill(-id, 0), unix.ESRCH) {
			return true
		}
		pid := survivorOf(id)
		if pid != 0 && errors.Is(unix.Kill(pid, 0), unix.EPERM) {
			err = unkillable(pid)
		} else if pid != 0 && wait.Now() > deadline {
			err = fmt.Errorf("process %d of its group is still there %v after SIGKILL; it may be stuck on a disk or device", pid, patience)
		}
		return pid == 0 || err != nil
	})
	return err
}

// survivorOf returns a live member of a group, or zero. It ignores zombies, which
// only their new parent can reap.
func survivorOf(id int) int {
	members, _ := procfs.Group(id) // without /proc there is nobody to wait for
	if i := slices.IndexFunc(members, func(p procfs.Process) bool { return !p.Dead() }); i >= 0 {
		return members[i].PID
	}
	return 0
}

// poll is for processes that are not our children, and so send no event.
func poll(done func() bool) {
	for pause := 100 * time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		_ = wait.Sleep(pause, wait.Exits{}) // cannot fail with no exits
	}
}

// buffered returns how many bytes are waiting in a pipe.
func buffered(pipe *os.File) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }) // closed counts as empty
	}
	return n
}
