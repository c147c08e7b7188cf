//go:build linux && !tenure_posix

package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/procfs"
)

// A target is the process that is watched.
type target struct {
	pid     int
	started uint64 // tells it from a later holder of its pid
	command string // is safe to print
}

var errNotAProcess = errors.New("not a process")

func findTarget(pid int) (target, error) {
	p, err := procfs.Stat(pid)
	if err != nil {
		return target{}, explainMissing(pid, err)
	}
	status, err := procfs.StatusOf(pid)
	switch {
	case err != nil:
		return target{}, explainMissing(pid, err)
	case p.Dead():
		return target{}, fmt.Errorf("process %d has exited, and is a zombie until its parent waits for it; watch the parent, %d", pid, p.Parent)
	case status.Leader != pid:
		return target{}, fmt.Errorf("%d is a thread, %w; watch its process, %d", pid, errNotAProcess, status.Leader)
	case p.Kernel:
		return target{}, fmt.Errorf("%d is a kernel thread, %w; give the pid of a program", pid, errNotAProcess)
	}
	const longestCommand = 200
	return target{pid, p.Started, shorten(plain.Text(p.Command()), longestCommand)}, nil
}

func explainMissing(pid int, err error) error {
	if _, err := procfs.Stat(procfs.Self); err != nil {
		return fmt.Errorf("%w; mount /proc", err)
	}
	if errors.Is(err, fs.ErrPermission) || hidden(pid) {
		return forbidden(pid)
	}
	if isGone(err) {
		return fmt.Errorf("there is no process %d; it may have exited, so find its pid again with pgrep NAME", pid)
	}
	return err
}

// hidden reports whether a process exists although /proc, mounted with hidepid, does not show it.
func hidden(pid int) bool {
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer p.Release() //nolint:errcheck // It cannot fail on Linux.
	return errors.Is(p.Signal(syscall.Signal(0)), fs.ErrPermission)
}

func forbidden(pid int) error {
	return fmt.Errorf("permission to read process %d is denied; run as its user, or as root with CAP_SYS_PTRACE", pid)
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// ended says how the process has ended, and is empty while it lives.
func (t target) ended() ending {
	p, err := procfs.Stat(t.pid)
	switch {
	case isGone(err):
		return endExited
	case err != nil:
		return ""
	case p.Started != t.started:
		return endReused
	case p.Dead():
		return endExited
	}
	return ""
}
