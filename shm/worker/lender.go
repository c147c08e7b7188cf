package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
)

// Segments are mapped and unmapped over a socket, by a goroutine of the worker's
// own, so that closing an array never waits behind an unrelated call. Each order
// is answered with an errno.
type order struct {
	ID, Size      uint64
	Map, Writable bool
}

// orderPatience is how long a worker may take over an order. One that takes
// longer has been stopped.
const orderPatience = 10 * time.Second

var errUnreachable = errors.New("the worker does not answer")

// A lender is the owner's end. It keeps a segment mapped in the worker from its
// first use to its Close, so that the worker's page tables stay warm.
type lender struct {
	conn   *net.UnixConn
	giveUp func(reason error) // kills the worker
	gone   <-chan struct{}

	mu     sync.Mutex
	ids    map[*segment.Segment]uint64 // nil once the worker is gone
	lastID uint64
}

func (l *lender) lend(g *segment.Segment) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id, ok := l.ids[g]; ok {
		return id, nil
	}
	if l.ids == nil {
		return 0, errUnreachable
	}
	if g.FD < 0 {
		return 0, errors.New("the array is itself an argument of a call; copy it into one that this process owns")
	}
	l.lastID++
	if err := l.send(order{l.lastID, uint64(len(g.Mem)), true, g.Writable}, sys.Rights(g.FD)); err != nil {
		return 0, err
	}
	l.ids[g] = l.lastID
	g.SetHolder(l, true)
	return l.lastID, nil
}

// Drop implements segment.Holder.
func (l *lender) Drop(g *segment.Segment) {
	l.mu.Lock()
	id, held := l.ids[g]
	delete(l.ids, g)
	var err error
	if held {
		err = l.send(order{ID: id}, nil)
	}
	l.mu.Unlock()
	if err != nil {
		if !errors.Is(err, errUnreachable) {
			l.giveUp(fmt.Errorf("it could not unmap an array, and was killed: %w", err))
		}
		<-l.gone
	}
}

// forgetAll is called once the worker is gone.
func (l *lender) forgetAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for g := range l.ids {
		g.SetHolder(l, false)
	}
	l.ids = nil
}

// send returns errUnreachable only when the worker is sure to end.
func (l *lender) send(o order, rights []byte) error {
	message, _ := binary.Append(nil, binary.NativeEndian, o) // its size is fixed
	err := l.conn.SetDeadline(time.Now().Add(orderPatience))
	if err == nil {
		_, _, err = l.conn.WriteMsgUnix(message, rights, nil)
	}
	var errno syscall.Errno
	if err == nil {
		errno, err = readAnswer(l.conn)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		l.giveUp(nil) // it is dying, and its exit will say why
		return errUnreachable
	case err != nil:
		l.giveUp(fmt.Errorf("it did not answer, and was killed: %w", err))
		return errUnreachable
	case errno != 0:
		return fmt.Errorf("the worker could not map the array: %w", errno)
	}
	return nil
}

func readAnswer(conn net.Conn) (syscall.Errno, error) {
	var errno uint32
	err := binary.Read(conn, binary.NativeEndian, &errno)
	return syscall.Errno(errno), err
}

func writeAnswer(conn net.Conn, result error) error {
	var errno syscall.Errno
	if result != nil && !errors.As(result, &errno) {
		errno = syscall.EINVAL
	}
	return binary.Write(conn, binary.NativeEndian, uint32(errno))
}

// A borrower is the worker's end.
type borrower struct {
	conn     *net.UnixConn
	segments sync.Map // id to *segment.Segment
}

// serve obeys orders until the owner closes the socket.
func (b *borrower) serve() {
	message, oob := make([]byte, binary.Size(order{})), make([]byte, sys.RightsSpace)
	for {
		var o order
		n, oobn, _, _, err := b.conn.ReadMsgUnix(message, oob)
		if err == nil {
			_, err = binary.Decode(message[:n], binary.NativeEndian, &o)
		}
		if err != nil || writeAnswer(b.conn, b.obey(o, sys.ParseRights(oob[:oobn]))) != nil {
			return
		}
	}
}

func (b *borrower) obey(o order, fds []int) error {
	if !o.Map {
		g, _ := b.segments.LoadAndDelete(o.ID)
		return g.(*segment.Segment).Release()
	}
	if len(fds) == 0 {
		return syscall.EMFILE // the kernel drops what there is no room for
	}
	g, err := mapAndClose(fds[0], int(o.Size), o.Writable)
	if err == nil {
		b.segments.Store(o.ID, g)
	}
	return err
}

func mapAndClose(fd, size int, writable bool) (*segment.Segment, error) {
	g := &segment.Segment{FD: fd, Writable: writable}
	err := multierr.Append(g.Map(size), sys.Close(fd))
	if g.FD = -1; err != nil {
		return nil, multierr.Append(err, g.Release())
	}
	return g, nil
}

// unixConn takes over a descriptor.
func unixConn(fd int) (*net.UnixConn, error) {
	f := os.NewFile(uintptr(fd), "worker socket")
	defer f.Close() //nolint:errcheck // only ever copied
	conn, err := net.FileConn(f)
	if unix, ok := conn.(*net.UnixConn); ok || err != nil {
		return unix, err
	}
	return nil, multierr.Append(syscall.ENOTSOCK, conn.Close())
}
