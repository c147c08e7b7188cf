//go:build darwin || (linux && tenure_posix)

package proc

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// A watcher kills a command and its process group when this program dies, which macOS would not.
// It is a shell that leads a new process group, and reads a pipe until the kernel closes our end.
type watcher struct {
	pid  int
	pipe *os.File
}

// watcherScript outlives the signals that are meant for its group, and says when it will. The
// owner kills it before reaping the command, so the pid that it is told is the command's for
// as long as the owner lives.
const watcherScript = `trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE TSTP TTIN TTOU; echo; ` +
	`read pid && read end; kill -s KILL -- ${pid:+-$pid $pid} 0`

// startWatcher returns once the watcher is ready. On error nothing is left.
func startWatcher(givenUp *wait.Event) (*watcher, error) {
	input, pipe, err := newPipe(toChild)
	if err != nil {
		return nil, err
	}
	w := &watcher{pipe: pipe}
	ready, err := w.fork(input)
	_ = input.Close() // The watcher has its copy.
	if err != nil {
		_ = pipe.Close() // It was never used.
		return nil, err
	}
	defer ready.Close() //nolint:errcheck // only read

	interrupted := wait.Do(wait.Exits{Owners: [2]wait.Owner{givenUp}}, func() {
		_, err = ready.Read(make([]byte, 1))
	}, w.kill)
	if interrupted == nil && err == nil {
		return w, nil
	}
	status := w.dismiss()
	switch {
	case interrupted != nil:
		return nil, fmt.Errorf("waiting for its watcher: %w", context.Cause(givenUp.Context()))
	case status.Signaled():
		return nil, fmt.Errorf("its watcher (pid %d) was %w", w.pid, errs.Killed(status.Signal()))
	}
	return nil, fmt.Errorf("its watcher (pid %d), which is /bin/sh, exited with code %d", w.pid, status.ExitStatus())
}

// fork starts the shell, and returns its output.
func (w *watcher) fork(input *os.File) (*os.File, error) {
	ready, output, err := newPipe(fromChild)
	if err != nil {
		return nil, err
	}
	defer output.Close() //nolint:errcheck // The watcher has its copy.
	attr := &syscall.ProcAttr{Dir: "/", Files: []uintptr{input.Fd(), output.Fd(), output.Fd()}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if err := sys.Call("fork (watcher)", func() (err error) {
		w.pid, err = syscall.ForkExec("/bin/sh", []string{"sh", "-c", watcherScript, "tenure-watcher"}, attr)
		return err
	}); err != nil {
		_ = ready.Close() // It was never used.
		return nil, fmt.Errorf("/bin/sh: %w", err)
	}
	return ready, nil
}

// tell names the command, which may not stay in the watcher's group.
func (w *watcher) tell(pid int) {
	_, _ = fmt.Fprintln(w.pipe, pid) // It fails only if somebody has killed the watcher.
}

func (w *watcher) kill() { _ = unix.Kill(w.pid, unix.SIGKILL) } // It cannot fail for an unreaped child.

// dismiss ends the watcher without its acting, and returns how it ended.
func (w *watcher) dismiss() syscall.WaitStatus {
	w.kill()
	status, _ := reapChild(w.pid) // Whoever has taken this status takes the command's too, which is reported.
	_ = w.pipe.Close()            // Nothing is buffered.
	return status
}
