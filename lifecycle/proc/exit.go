package proc

import (
	"fmt"
	"math"
	"syscall"

	"github.com/tenure/tenure/internal/unexported"
)

// An ExitError says how a command failed. If Close ended the command, it also
// matches [lifecycle.ErrClosed]; if the context of exec.CommandContext did, that
// context's error.
type ExitError struct {
	Name   string // of the program
	Pid    int
	Code   int            // the exit code, or -1 if there is none
	Signal syscall.Signal // what killed it, or zero; on Windows, SIGKILL if this package did
	Stderr []byte         // the last few KiB, unless cmd.Stderr was an *os.File

	cause error
}

// Error gives the program, its pid, the code or signal, and its last output.
func (e *ExitError) Error() string {
	if e == nil {
		return "<nil>"
	}
	text := fmt.Sprintf("%s (pid %d) ", e.Name, e.Pid)
	switch {
	case e.Signal != 0:
		text += fmt.Sprintf("was killed by signal %d (%v)", e.Signal, e.Signal)
	case e.Code == -1:
		text += "was lost"
	case uint32(e.Code) > math.MaxUint16: // This is a status of Windows, which is known by these digits.
		text += fmt.Sprintf("exited with code %#x", uint32(e.Code))
	default:
		text += fmt.Sprintf("exited with code %d", e.Code)
	}
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text + quoteOutput(e.Stderr)
}

// Unwrap returns what ended the command, if that was not the command itself.
func (e *ExitError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.cause
}

// result is what Wait returns. The tree is gone.
func (p *Process) result() error {
	if p.exit.err == nil && p.exit.code == 0 && p.command.cancelled() == nil {
		return p.streamFailure()
	}
	return p.exitError()
}

func (p *Process) streamFailure() error { return p.fail("copy the streams of", p.streams.failure()) }

func (p *Process) exitError() *ExitError {
	e := &ExitError{Name: p.name, Pid: p.pid, Code: p.exit.code, Stderr: p.streams.tail.bytes(), cause: p.command.cancelled()}
	if p.exit.err != nil {
		e.Code, e.cause = -1, p.exit.err
	} else {
		e.Signal = p.exit.signal
	}
	if e.cause == nil && p.wasStopped() {
		e.cause = unexported.ClosedError(p)
	}
	return e
}

// wasStopped reports whether the way that the command ended is only the echo of
// our asking it to. A crash on the way out is not.
func (p *Process) wasStopped() bool {
	return p.exit.err == nil && !p.exit.crashed && (p.exit.asked || p.command.cancelled() != nil)
}
