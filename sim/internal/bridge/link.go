package bridge

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/tenure/tenure/internal/futex"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
)

// ErrNoPython says that the program was started by something else.
var ErrNoPython = errors.New("Python has not started this program") //nolint:staticcheck // It is a name.

// A Link is the program's end of the protocol. One goroutine may call ReadLine and HangUp
// while another calls the rest.
//
// Its sockets block, and stay out of Go's poller, which would wake a second thread for
// each step. Python's going ends every wait: see ReadLine and HangUp.
type Link struct {
	control, wakeup socket
	lines           *bufio.Reader
	farWakeup       *lifecycle.Ref[int] // is Python's end, until that has been sent
	mailbox         int
	header          *Header
	last            Request
	scratch         [1]byte // receives what wakes Next
}

// Accept takes over the socket that Python has passed. The link's descriptors belong to s.
func Accept(s *lifecycle.Scope) (*Link, error) {
	value, ok := os.LookupEnv(EnvVar)
	if !ok {
		return nil, ErrNoPython
	}
	fd, err := strconv.Atoi(value)
	l, pidfd := &Link{control: socket(fd)}, -1
	if err == nil {
		pidfd, err = l.control.adopt()
	}
	if err != nil {
		return nil, fmt.Errorf("%s=%s names no socket: %w; whatever Python runs to start this program must pass its descriptors on", EnvVar, value, err)
	}
	l.lines = bufio.NewReader(watched{l.control, pidfd})

	own := func(name string, fd int, failure error) (ref *lifecycle.Ref[int]) {
		if failure == nil && fd >= 0 {
			ref, failure = lifecycle.OwnFD(s, name, fd)
		}
		if err == nil {
			err = failure
		}
		return ref
	}
	own("control", fd, nil)
	own("python", pidfd, nil)
	near, far, failure := newWakeup()
	own("wake-up", near, failure)
	l.wakeup, l.farWakeup = socket(near), own("Python's wake-up", far, failure)
	l.mailbox, failure = sys.Memfd("tenure:mailbox")
	own("mailbox", l.mailbox, failure)
	if err != nil {
		return nil, err
	}
	return l, os.Unsetenv(EnvVar) // The program's children do not serve.
}

// ReadLine waits for Python's next line. The error is [io.EOF] once Python has closed the
// socket, or has died.
func (l *Link) ReadLine() ([]byte, error) { return l.lines.ReadBytes('\n') }

// WriteLine sends a Hello, or a Started with a Failure.
func (l *Link) WriteLine(message any) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return l.control.write(append(text, '\n'))
}

// Begin hands Python the batch. header lies at the start of exchange. The files stay the caller's.
func (l *Link) Begin(started Started, header *Header, exchange, observations *os.File) error {
	l.header = header
	err := l.farWakeup.Use(func(wakeup int) error {
		return l.control.sendFDs(wakeup, l.mailbox, int(exchange.Fd()), int(observations.Fd()))
	})
	if err := errors.Join(err, l.farWakeup.Close()); err != nil {
		return err
	}
	return l.WriteLine(started)
}

// HangUp ends Next and ReadLine, now and from now on. Python can still be written to.
func (l *Link) HangUp() {
	l.wakeup.stopReading()
	l.control.stopReading()
}

// Next waits for a request. It reports false if none will come.
func (l *Link) Next() (Request, bool) {
	h := l.header
	asked := func() bool { return Request(h.Asked.Load()) != l.last }
	if !futex.Spin(asked) {
		// The flag is set before the look, so that a request after the look finds it set.
		h.ProgramAsleep.Store(1)
		futex.Fence()
		for !asked() {
			if _, err := l.wakeup.read(l.scratch[:]); err != nil {
				return 0, false
			}
		}
		h.ProgramAsleep.Store(0)
	}
	l.last = Request(h.Asked.Load())
	return l.last, true
}

// ReadCall returns the Call in the mailbox.
func (l *Link) ReadCall() (call Call, err error) {
	st, err := sys.Fstat(l.mailbox)
	if err != nil {
		return call, err
	}
	text := make([]byte, min(int64(l.header.Length), st.Size))
	if err := readFile(l.mailbox, text); err != nil {
		return call, err
	}
	err = json.Unmarshal(text, &call)
	return call, err
}

// Answer ends the latest request. reply may be nil.
func (l *Link) Answer(reply *Reply) (err error) {
	var text []byte
	if reply != nil {
		if text, err = json.Marshal(reply); err != nil {
			return err
		}
		if err := sys.WriteAt(l.mailbox, text, 0); err != nil {
			return err
		}
	}
	h := l.header
	h.Length = uint32(len(text))
	h.Answered.Store(uint32(l.last))
	futex.Fence()
	if h.PythonAsleep.Load() == 0 {
		return nil
	}
	return l.wakeup.wake()
}
