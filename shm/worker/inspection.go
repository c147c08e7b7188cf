package worker

import (
	"encoding/binary"
	"io"
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/leakcheck"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// A growth check looks inside a worker through a socket of its own, which an order
// brings. That order has no answer and no place in the lender's queue. So a slow sample
// holds up no array, and a worker that ignores the check is not killed for it.

// joinChecks makes the worker known to growth checks, until leave is called.
func (s *session) joinChecks() (leave func()) {
	return leakcheck.Join(leakcheck.Peer{PID: s.process.Pid(), Index: s.index, Path: s.scope.Path(), Invite: s.lender.invite})
}

// invite sends the worker one end of a new socket, and returns the other.
func (l *lender) invite() (io.ReadWriteCloser, error) {
	ours, theirs, err := sys.Socketpair()
	if err != nil {
		return nil, err
	}
	conn, err := unixConn(ours)
	if err != nil {
		return nil, multierr.Append(err, sys.Close(theirs))
	}
	err = multierr.Append(l.sendInvitation(theirs), sys.Close(theirs))
	if err != nil {
		return nil, multierr.Append(err, conn.Close())
	}
	return conn, nil
}

// sendInvitation waits only if a stopped worker has let hundreds pile up.
func (l *lender) sendInvitation(fd int) error {
	message, _ := binary.Append(nil, binary.NativeEndian, order{Inspect: true}) // Its size is fixed.
	l.mu.Lock()
	defer l.mu.Unlock()
	defer wait.Expire(l.conn.SetWriteDeadline, time.Second)()
	_, _, err := l.conn.WriteMsgUnix(message, sys.Rights(fd), nil)
	return err
}

// inspect serves a growth check beside the calls, which may never leave their thread. If
// it cannot, the owner finds the socket closed.
func (b *borrower) inspect(fds []int) {
	if len(fds) == 0 {
		return
	}
	conn, err := unixConn(fds[0])
	if err != nil {
		return
	}
	add := runtime.FuncForPC(reflect.ValueOf((*borrower).add).Pointer()).Name()
	go leakcheck.ServeGrowth(conn, leakcheck.Borrowing{Function: add, Mappings: b.mappings})
}

// mappings returns where each segment that the owner has lent begins.
func (b *borrower) mappings() map[uintptr]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	starts := map[uintptr]bool{}
	for _, g := range b.segments {
		starts[uintptr(unsafe.Pointer(unsafe.SliceData(g.Mem)))] = true
	}
	return starts
}
