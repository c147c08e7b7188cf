//go:build linux || darwin

package bridge

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// A socket is the descriptor of a Unix socket.
type socket int

// adopt keeps an inherited socket from this process's children, and returns a pidfd of the
// process that made it. That is -1 where the kernel gives none.
func (s socket) adopt() (pidfd int, err error) {
	if _, err := unix.GetsockoptInt(int(s), unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return -1, err
	}
	unix.CloseOnExec(int(s))
	// Python's sockets do not block once a default timeout has been set.
	if err := unix.SetNonblock(int(s), false); err != nil {
		return -1, err
	}
	return s.maker(), nil
}

// read returns [io.EOF] if the peer has gone, whether or not that had read everything.
func (s socket) read(p []byte) (n int, err error) {
	err = sys.Call("read", func() (err error) {
		n, err = unix.Read(int(s), p)
		return err
	})
	if n == 0 && err == nil || errors.Is(err, unix.ECONNRESET) {
		err = io.EOF
	}
	return max(n, 0), err
}

// write drops p if the peer has gone, which the next read reports. Go ignores the SIGPIPE.
func (s socket) write(p []byte) error {
	for len(p) > 0 {
		err := sys.Call("write", func() error {
			n, err := unix.Write(int(s), p)
			p = p[max(n, 0):]
			return err
		})
		if err != nil {
			return unlessGone(err)
		}
	}
	return nil
}

var wakeupMessage = []byte{0}

// wake wakes the peer, and does not block: a socket that is full has woken it already.
func (s socket) wake() error {
	err := unix.Sendto(int(s), wakeupMessage, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil)
	if err == nil || errors.Is(err, unix.EAGAIN) {
		return nil
	}
	return unlessGone(err)
}

// sendFDs sends descriptors with a space, which the next line of JSON may begin with.
func (s socket) sendFDs(fds ...int) error {
	return unlessGone(sys.Call("sendmsg", func() error {
		return unix.Sendmsg(int(s), []byte{' '}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
	}))
}

// unlessGone drops the error of a write whose reader has gone. macOS may say ENOTCONN.
func unlessGone(err error) error {
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.ENOTCONN) {
		return nil
	}
	return err
}

// stopReading cannot fail on a socket of a pair.
func (s socket) stopReading() { _ = unix.Shutdown(int(s), unix.SHUT_RD) }

// watched is a socket that also ends when a process does. The socket alone would stay open
// in a child that C code in that process had forked.
type watched struct {
	socket socket
	pidfd  int
}

func (w watched) Read(p []byte) (int, error) {
	fds := []unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLIN}, {Fd: int32(w.pidfd), Events: unix.POLLIN}}
	err := sys.Call("poll", func() error {
		_, err := unix.Poll(fds, -1)
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case fds[0].Revents == 0:
		return 0, io.EOF
	}
	return w.socket.read(p)
}

// readFile fills p from the start of a file that is at least as long. Only a read of over 2 GiB is
// cut short, and the zeros that it leaves are no JSON.
func readFile(fd int, p []byte) error {
	return sys.Call("pread", func() error {
		_, err := unix.Pread(fd, p, 0)
		return err
	})
}
