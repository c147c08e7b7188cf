package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// An Error is a failure in a worker: a function's error or panic, a call that was
// given up, or the end of the process.
type Error struct {
	Index int // within its team
	Pid   int
	Func  string // what it was running, if anything

	Dead   bool           // the process has ended; see [Worker.Restart]
	Signal syscall.Signal // what ended it, if a signal did, in Go code or in C
	Output string         // its last output, unless a function merely returned an error
	Err    error          // the cause
}

// Error gives the worker's index and pid, the function, the cause and any output.
func (e *Error) Error() string {
	if e == nil {
		return "<nil>"
	}
	text := fmt.Sprintf("worker %d (pid %d)", e.Index, e.Pid)
	if e.Func != "" {
		text += " in " + e.Func
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	if e.Output != "" {
		text += "; its last output:\n" + e.Output
	}
	return text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

func (s *session) describe(function string, cause error) *Error {
	output, _ := s.output.last(false)
	return &Error{Index: s.index, Pid: s.process.Pid(), Func: function, Output: output, Err: cause}
}

// sentinels are the errors that still match after the trip.
var sentinels = []error{
	lifecycle.ErrClosed, lifecycle.ErrLimit, lifecycle.ErrBusy, vm.ErrFault, errors.ErrUnsupported,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed, fs.ErrInvalid,
	io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, errBarrier,
}

// A remoteError is an error as it arrives from a worker.
type remoteError struct {
	text     string
	causes   []error
	panicked bool
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.causes }

const (
	panicBit     = 1 << 31
	maxErrorText = 64 << 10
)

func appendError(buf []byte, err error, panicked bool) []byte {
	var matches uint32
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			matches |= 1 << i
		}
	}
	if panicked {
		matches |= panicBit
	}
	var errno syscall.Errno
	errors.As(err, &errno)
	text := err.Error()
	buf = binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(buf, matches), uint32(errno))
	return append(buf, text[:min(len(text), maxErrorText)]...)
}

func decodeError(body []byte) error {
	var head [8]byte
	e := &remoteError{text: string(body[copy(head[:], body):])}
	matches := binary.NativeEndian.Uint32(head[:])
	for i, sentinel := range sentinels {
		if matches&(1<<i) != 0 {
			e.causes = append(e.causes, sentinel)
		}
	}
	if errno := syscall.Errno(binary.NativeEndian.Uint32(head[4:])); errno != 0 {
		e.causes = append(e.causes, errno)
	}
	e.panicked = matches&panicBit != 0
	return e
}
