//go:build !tenure_posix

package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/reexec"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc/internal/supervisor"
)

var supervision struct {
	sync.Mutex
	known bool
	err   error
}

func canSupervise() error {
	supervision.Lock()
	defer supervision.Unlock()
	if !supervision.known {
		mappings, err := procfs.Mappings(procfs.Self)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil // This is a passing shortage, which the start will meet and report.
		}
		supervision.known, supervision.err = true, findObstacle(mappings)
	}
	return supervision.err
}

func findObstacle(mappings []procfs.Mapping) error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not mounted for this process's pid namespace")
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return errors.New("the kernel does not list children in /proc (CONFIG_PROC_CHILDREN)")
	}
	var subreaper int32
	if err := unix.Prctl(unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&subreaper)), 0, 0, 0); err != nil {
		return errors.New("there are no subreapers here, as under qemu-user")
	}
	if _, err := reexec.Program(); err != nil {
		return err
	}
	// A supervisor takes over as the program starts, before any plugin is loaded.
	exe, _ := os.Readlink(reexec.Path)
	code := reflect.ValueOf(supervisor.Serve).Pointer()
	if !slices.ContainsFunc(mappings, func(m procfs.Mapping) bool { return m.Start <= code && code < m.End && m.Path == exe }) {
		return reexec.ErrLibrary
	}
	if supervisor.Privileged() {
		return errors.New("the program is set-uid or has file capabilities")
	}
	return nil
}

func isSupervised(c *config) bool { return !c.plain && canSupervise() == nil }

// treeFDs counts the command's pidfd, and the socket to any supervisor.
func treeFDs(c *config) int {
	if isSupervised(c) {
		return 2
	}
	return 1
}

func (p *Process) spawn(c *config, givenUp *wait.Event) error {
	cmd := p.command.Cmd
	if err := refuseTracing(cmd.SysProcAttr); err != nil {
		return err
	}
	if cmd.Path == "" || !isSupervised(c) {
		return p.spawnGroup()
	}
	return p.spawnSupervised(givenUp)
}

// A supervised tree is held by a process of package supervisor.
type supervised struct {
	control *os.File
	command *os.Process // holds a pidfd
	visible *os.Process // is cmd.Process, and holds no descriptor
	pid     int
	started uint64 // is when the command did, to know its id from a later holder's

	mu         sync.Mutex
	supervisor int // is its pid, until it is reaped
}

func (p *Process) spawnSupervised(givenUp *wait.Event) (err error) {
	cmd := p.command.Cmd
	path, pidfd := cmd.Path, ownGroup(cmd.SysProcAttr).PidFD
	t := new(supervised)
	spec, err := t.launch(p.command)
	if err != nil {
		var failed *fs.PathError
		if errors.As(err, &failed) && failed.Path == reexec.Path {
			failed.Path = path
		}
		return err
	}

	report, err := t.handshake(spec, givenUp)
	if err != nil {
		return err
	}
	if report.Errno != 0 {
		_ = t.reap() // It only exits, having said why.
		return &fs.PathError{Op: "fork/exec", Path: path, Err: syscall.Errno(report.Errno)}
	}

	// The supervisor reaps nothing until it hears from us, so the id is safe.
	pid := int(report.PID)
	t.pid = pid
	t.command, _ = os.FindProcess(pid) // It never fails on Linux.
	if stat, err := procfs.Stat(pid); err == nil {
		t.started = stat.Started
	}
	if pidfd != nil {
		*pidfd, _ = unix.PidfdOpen(pid, 0) // It is -1 on failure, as in package syscall.
	}
	t.order(supervisor.Proceed)
	t.visible = &os.Process{Pid: pid}
	cmd.Process, p.guarantee = t.visible, WholeTree
	p.adopt(t, pid)
	go p.watch(t)
	return nil
}

// handshake sends the command to a new supervisor, and returns its answer. On error
// the supervisor has been reaped. It could have forked, but Pdeathsig has then ended
// that child.
func (t *supervised) handshake(spec []byte, givenUp *wait.Event) (report supervisor.Report, err error) {
	// A healthy supervisor is let finish, since only it can end the whole tree.
	const patience = 250 * time.Millisecond
	lift := func() {}
	_ = wait.Do(wait.Exits{Owners: [2]wait.Owner{givenUp}}, func() {
		if _, err = t.control.Write(spec); err == nil {
			_, err = io.ReadFull(t.control, report.Bytes())
		}
	}, func() { lift = wait.Expire(t.control.SetDeadline, patience) })
	lift()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		_ = unix.Kill(t.supervisor, unix.SIGKILL) // It cannot fail for an unreaped child.
		_ = t.reap()                              // Its error would only echo the kill.
		return report, fmt.Errorf("waiting for its supervisor: %w", context.Cause(givenUp.Context()))
	case err != nil:
		return report, fmt.Errorf("%w %w", t.reap(), errSupervisorLost)
	}
	return report, nil
}

// leanRuntime is added to a supervisor's environment, and not to its command's. It spares each
// of the supervisor's threads a heap in glibc and a buffer for profiles, neither of which it uses.
var leanRuntime = []string{"GOMAXPROCS=1", "GOGC=100", "GODEBUG=containermaxprocs=0,updatemaxprocs=0,profstackdepth=0", "MALLOC_ARENA_MAX=1"}

// launch starts a supervisor in cmd's place, with cmd's descriptors, and returns
// the description of the real command.
func (t *supervised) launch(c *command) (encoded []byte, err error) {
	cmd := c.Cmd
	if slices.ContainsFunc(cmd.Env, func(v string) bool { return strings.Contains(v, "\x00") }) {
		return nil, errors.New("an environment variable contains NUL")
	}
	spec := supervisor.Spec{Path: cmd.Path, Dir: cmd.Dir, Args: cmd.Args, Env: cmd.Environ(), Files: []int{0, 1, 2}, Attr: *ownGroup(cmd.SysProcAttr)}
	if len(spec.Args) == 0 {
		spec.Args = []string{cmd.Path}
	}
	for i, f := range cmd.ExtraFiles {
		spec.Files = append(spec.Files, 3+i)
		if f == nil {
			spec.Files[3+i] = -1
		}
	}

	files, own := slices.Clone(cmd.ExtraFiles), len(cmd.ExtraFiles)
	defer func() {
		for _, f := range files[own:] {
			_ = f.Close() // The supervisor has its copy.
		}
	}()
	for fd, used := range map[*int]bool{&spec.Attr.Ctty: spec.Attr.Foreground, &spec.Attr.CgroupFD: spec.Attr.UseCgroupFD} {
		if !used {
			continue
		}
		dup, err := sys.Dup(*fd)
		if err != nil {
			return nil, fmt.Errorf("descriptor %d of SysProcAttr: %w", *fd, err)
		}
		*fd = 3 + len(files)
		files, spec.Spare = append(files, os.NewFile(uintptr(dup), "SysProcAttr")), append(spec.Spare, *fd)
	}
	ours, theirs, err := sys.Socketpair()
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(ours, true) // This only saves a thread.
	t.control, files = os.NewFile(uintptr(ours), "supervisor"), append(files, os.NewFile(uintptr(theirs), "owner"))

	// It sits outside our process group, to outlive a SIGKILL of that.
	cmd.Path, cmd.Args, cmd.Dir, cmd.ExtraFiles = reexec.Path, []string{supervisor.Name}, "", files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = slices.Concat(os.Environ(), leanRuntime, []string{supervisor.EnvVar + "=" + strconv.Itoa(2+len(files))})
	if err := c.fork(); err != nil {
		_ = t.control.Close() // It was never used.
		return nil, err
	}
	t.supervisor = cmd.Process.Pid
	_ = cmd.Process.Release() // This saves a descriptor, and the id of our own child is safe.
	return spec.Encode(), nil
}

func (t *supervised) backing() lifecycle.Backing {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := lifecycle.Backing{FDs: descriptors(t.control), PIDs: []int{t.pid}}
	if t.supervisor != 0 {
		b.PIDs = append(b.PIDs, t.supervisor)
	}
	return b
}

func (t *supervised) order(o supervisor.Order) {
	_, _ = t.control.Write([]byte{byte(o)}) // It fails only once the supervisor has ended.
	t.mu.Lock()
	defer t.mu.Unlock()
	if o != supervisor.Proceed && t.supervisor != 0 {
		_ = unix.Kill(t.supervisor, unix.SIGCONT) // Somebody may have stopped it.
	}
}

func (t *supervised) signal(sig syscall.Signal) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.supervisor == 0 {
		return os.ErrProcessDone
	}
	if sig == unix.SIGKILL {
		_ = unix.Kill(t.supervisor, unix.SIGCONT) // A stopped one would never report the death.
	}
	return t.command.Signal(sig)
}

func (t *supervised) terminate() { t.order(supervisor.Terminate) }

func (t *supervised) kill() error {
	t.order(supervisor.Kill)
	return nil
}

func (t *supervised) wait() exit {
	var report supervisor.Report
	_, err := io.ReadFull(t.control, report.Bytes())
	markDone(t.visible)
	e := exit{status: statusOf(report.Status), asked: report.Asked}
	if lost := t.reap(); err != nil {
		t.killGroup()
		e.err = fmt.Errorf("%w; the command's process group was killed, but a descendant that had left it may live on", lost)
	} else if report.Unkillable != 0 {
		e.err = unkillable(int(report.Unkillable))
	}
	_ = t.command.Release() // This closes its pidfd.
	return e
}

// reap waits for the supervisor, and describes its end.
func (t *supervised) reap() error {
	_ = t.control.Close() // This tells it to go, if it has not.
	pid := t.supervisor
	waitid(pid, 0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.supervisor = 0
	var status unix.WaitStatus
	if _, err := unix.Wait4(pid, &status, unix.WNOHANG, nil); err == nil && status.Signaled() {
		return fmt.Errorf("its supervisor (pid %d) was %w", pid, errs.Killed(status.Signal()))
	}
	return fmt.Errorf("its supervisor (pid %d) exited with code %d", pid, status.ExitStatus())
}

// killGroup does what can be done without a supervisor. While a group has a
// member its id is not reused, so it is ours unless another process has that id.
func (t *supervised) killGroup() {
	pid := t.pid
	_ = t.command.Kill()
	if stat, err := procfs.Stat(pid); err != nil || stat.Started == t.started {
		_ = unix.Kill(-pid, unix.SIGKILL)
		_ = awaitGroup(pid, 0) // The caller already warns of survivors.
	}
}
