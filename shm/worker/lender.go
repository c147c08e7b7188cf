package worker

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

// Segments are mapped and unmapped over a socket, by a goroutine of the worker's
// own, so that closing an array never waits behind an unrelated call. Each order
// is answered with an errno.
type order struct {
	ID, Size      uint64
	Map, Writable bool
	Inspect       bool // brings the socket of a growth check, and has no answer
}

// orderPatience is how long a worker may take over an order, if it has no shorter
// Timeout. One that takes longer has been stopped.
const orderPatience = 10 * time.Second

// A lender is the owner's end. It keeps a segment mapped in the worker from its
// first use to its Close, so that the worker's page tables stay warm.
//
// None of its methods waits for the worker. Only one order is on its way at a time,
// so the socket always has room; and it is the worker that waits for a mapping, as a
// part of the call that needs it, whose exits so apply.
type lender struct {
	conn     *net.UnixConn
	patience time.Duration
	recall   func(*segment.Block) // cancels the calls that hold a block

	mu     sync.Mutex
	ids    map[*segment.Segment]uint64 // is nil once the worker is gone
	lastID uint64
	orders []*pendingOrder // are unanswered, and only the first has been sent
	failed error           // is why an order could not be sent
	lift   func()          // ends the time of the order that has been sent
}

type pendingOrder struct {
	order
	segment *segment.Segment // stays open until the order to unmap it is done
	done    wait.Event       // is set when the worker has obeyed, or is gone
}

func newLender(conn *net.UnixConn, timeout time.Duration, recall func(*segment.Block)) *lender {
	l := &lender{conn: conn, lift: func() {}, patience: orderPatience, recall: recall, ids: map[*segment.Segment]uint64{}}
	if timeout > 0 {
		l.patience = min(max(timeout, leastPatience), orderPatience)
	}
	return l
}

// lend returns the number by which the worker knows g, or is about to.
func (l *lender) lend(g *segment.Segment) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// If the worker is gone, any number will do: the call is going to get its death.
	if id, ok := l.ids[g]; ok || l.ids == nil {
		return id, nil
	}
	if g.FD < 0 {
		return 0, errors.New("the array is itself an argument of a call; copy it into one that this process owns")
	}
	l.lastID++
	l.ids[g] = l.lastID
	g.SetHolder(l, true)
	l.enqueue(order{ID: l.lastID, Size: uint64(len(g.Mem)), Map: true, Writable: g.Writable}, g)
	return l.lastID, nil
}

// Drop implements segment.Holder.
func (l *lender) Drop(g *segment.Segment) *wait.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	id, held := l.ids[g]
	if !held {
		nothing := new(wait.Event)
		nothing.Set()
		return nothing
	}
	delete(l.ids, g)
	return l.enqueue(order{ID: id}, g)
}

// CancelCalls implements segment.Holder.
func (l *lender) CancelCalls(b *segment.Block) { l.recall(b) }

// enqueue sends o in its turn. l is locked.
func (l *lender) enqueue(o order, g *segment.Segment) (done *wait.Event) {
	p := &pendingOrder{order: o, segment: g, done: wait.Event{Remote: true}}
	l.orders = append(l.orders, p)
	if len(l.orders) == 1 {
		l.sendNext()
	}
	return &p.done
}

// sendNext sends the first order, if any, and starts its time. l is locked.
func (l *lender) sendNext() {
	l.lift()
	if len(l.orders) == 0 {
		return
	}
	next := l.orders[0]
	message, _ := binary.Append(nil, binary.NativeEndian, next.order) // Its size is fixed.
	var rights []byte
	if next.Map {
		rights = sys.Rights(next.segment.FD)
	}
	patience := l.patience
	// A broken pipe means that the worker is dying, and its exit will say why. For any
	// other error, a deadline in the past wakes takeAnswers.
	if _, _, err := l.conn.WriteMsgUnix(message, rights, nil); err != nil && !hasHungUp(err) {
		l.failed, patience = err, -time.Second
	}
	l.lift = wait.Expire(l.conn.SetReadDeadline, patience)
}

// hasHungUp reports whether a write has failed because the other end is closed. macOS may say ENOTCONN.
func hasHungUp(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN)
}

// takeAnswers returns once the worker is gone, or must be killed.
func (l *lender) takeAnswers() error {
	for {
		errno, err := readAnswer(l.conn)
		l.mu.Lock()
		if err == nil {
			err = l.answered(errno)
		}
		err = cmp.Or(l.failed, err)
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// answered ends the first order. l is locked.
func (l *lender) answered(errno syscall.Errno) error {
	if len(l.orders) == 0 {
		return errors.New("something else has written to its socket")
	}
	first := l.orders[0]
	if errno != 0 && !first.Map {
		return fmt.Errorf("it could not unmap an array: %w", errno)
	}
	if errno != 0 && l.ids[first.segment] == first.ID {
		// The worker fails the calls that need it, and a later one tries again.
		delete(l.ids, first.segment)
		first.segment.SetHolder(l, false)
	}
	l.orders[0] = nil
	l.orders = l.orders[1:]
	first.done.Set()
	l.sendNext()
	return nil
}

// forgetAll is called once the worker is gone.
func (l *lender) forgetAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for g := range l.ids {
		g.SetHolder(l, false)
	}
	for _, o := range l.orders {
		o.done.Set()
	}
	l.lift()
	l.ids, l.orders = nil, nil
}

func readAnswer(conn net.Conn) (syscall.Errno, error) {
	var errno uint32
	err := binary.Read(conn, binary.NativeEndian, &errno)
	return syscall.Errno(errno), err
}

// unixConn takes over a descriptor.
func unixConn(fd int) (*net.UnixConn, error) {
	f := os.NewFile(uintptr(fd), "worker socket")
	defer f.Close() //nolint:errcheck // only ever copied
	conn, err := net.FileConn(f)
	if unixConn, ok := conn.(*net.UnixConn); ok || err != nil {
		return unixConn, err
	}
	return nil, multierr.Append(syscall.ENOTSOCK, conn.Close())
}
