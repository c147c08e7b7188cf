// Package proc runs child processes that end with their [lifecycle.Scope].
//
// The resource is the tree: the command, and whatever it starts. When the
// command exits, or its scope closes, the rest is ended too. So it is if this
// program is killed. On Linux each command runs under a small supervisor: this
// binary, started again. The supervisor takes over during package
// initialisation, before any package that imports os or time. The init function
// of a package that imports next to nothing may run in it too. On Windows a job
// object holds the tree, and on macOS a process group, which a descendant can leave.
//
// [StartService] and [StartOnPort] start servers. The file docs/processes.md
// says what is guaranteed, by what, and where it is not.
//
// On other systems it compiles, and returns [errors.ErrUnsupported].
package proc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A Process is a running or finished command, with its descendants. Its methods
// may be called from any goroutine.
type Process struct {
	ref   *lifecycle.Ref[*Process]
	name  string
	pid   int
	grace time.Duration

	standIns map[syscall.Signal]syscall.Signal // holds what Signal sends to a worker in place of some signals

	guarantee Guarantee
	socket    *socket // is nil unless this is a service

	command *command
	streams streams

	mu     sync.Mutex
	tree   tree // is nil until the command has started
	doomed bool // says that kill has been called, perhaps before then

	exit      exit
	gone      wait.Event  // is set once the tree is dead and reaped, and exit is filled in
	finished  wait.Event  // is set once its output is delivered too, or Close has given up
	closing   wait.Event  // is set when the release begins
	handedOut atomic.Bool // says that no close has overtaken Start
	collected atomic.Bool // says that Wait has returned the result

	// done is made beside the goroutine that closes it, so that the two are in the
	// same testing/synctest bubble, or both in none.
	done      chan struct{}
	closeDone func()
}

// A tree is one way of holding on to a command and its descendants. Its methods
// do nothing once wait has returned.
type tree interface {
	signal(syscall.Signal) error // reaches the command alone
	terminate()                  // asks all of it to end
	kill() error                 // ends all of it, unless it may not

	// wait returns when all of it has ended and been reaped.
	wait() exit
	backing() lifecycle.Backing
}

// An exit is how a command ended.
type exit struct {
	status
	asked bool  // says that it was still running at terminate or kill
	err   error // is trouble with the tree itself
}

// A status is what the kernel says of an exit.
type status struct {
	code    int            // is -1 if there is a signal
	signal  syscall.Signal // is what killed it, or zero
	crashed bool           // says that it was a fault of its own
}

// checkMade returns an error for a nil or zero process.
func (p *Process) checkMade(op string) error {
	if p == nil || p.command == nil {
		return errs.Unmade(op, "process", "proc.Start")
	}
	return nil
}

// Pid returns the process id of the command itself.
func (p *Process) Pid() int {
	if p == nil {
		return 0
	}
	return p.pid
}

// Signal sends sig to the command alone. It never reaches a later holder of the
// same id: once the command has ended the error is [os.ErrProcessDone], and
// after Close it is [lifecycle.ErrClosed]. Windows can send only [os.Kill].
func (p *Process) Signal(sig os.Signal) error {
	if err := p.checkMade("signal"); err != nil {
		return err
	}
	number, ok := sig.(syscall.Signal)
	if !ok {
		return p.fail("signal", fmt.Errorf("%v is not a signal of this system; pass one from package syscall", sig))
	}
	if err := p.checkOpen(); err != nil {
		return err
	}
	return p.fail("signal", p.tree.signal(cmp.Or(p.standIns[number], number)))
}

// checkOpen does without Ref.Use, because Close would kill a process that has a
// user, with no grace.
func (p *Process) checkOpen() error {
	if p.closing.IsSet() {
		return p.fail("use", unexported.ClosedError(p))
	}
	return nil
}

// Done returns a channel that is closed when the tree has ended and its output
// has been delivered, or dropped by Close.
func (p *Process) Done() <-chan struct{} {
	if p == nil || p.done == nil {
		return wait.AlreadyDone
	}
	return p.done
}

// Wait waits for [Process.Done], and returns nil if the command exited with code
// zero and an [*ExitError] otherwise. If ctx ends first it returns ctx's error,
// and the process runs on. It may be called any number of times.
func (p *Process) Wait(ctx context.Context) error {
	if err := p.checkMade("wait"); err != nil {
		return err
	}
	if ctx == nil {
		return p.fail("wait for", errs.ErrNilContext)
	}
	if err := wait.For(&p.finished, wait.Exits{Context: ctx}); err != nil {
		select {
		case <-p.done: // Whoever has seen this closed must get the result.
		default:
			return p.fail("wait for", err)
		}
	}
	if !p.gone.IsSet() { // Close could not kill it, and has said so.
		return p.fail("wait for", unexported.ClosedError(p))
	}
	p.collected.Store(true)
	return p.result()
}

// Close ends the tree: SIGTERM, then SIGKILL after the [Grace] period. It
// returns when all of it is dead and reaped, and its pipes are closed. The
// result is nil when Close ended it, but a failure that nobody has collected
// with [Process.Wait] is returned here.
//
// On Windows a Ctrl-Break takes the place of SIGTERM. A command that does not
// share this program's console cannot get one, and is killed at once.
func (p *Process) Close() error { return p.Handle().Close() }

// Handle returns the handle of the process's entry in its scope.
func (p *Process) Handle() lifecycle.Handle {
	if p == nil {
		return lifecycle.Handle{}
	}
	return p.ref.Handle()
}

func (p *Process) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s (pid %d): %w", op, p.name, p.pid, err)
}
