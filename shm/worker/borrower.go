package worker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A borrower is the worker's end of a lender.
type borrower struct {
	conn *net.UnixConn

	mu       sync.Mutex
	obeyed   wait.Cond
	segments map[uint64]*segment.Segment
	kept     map[uint64]*lifecycle.Scope // owns the arrays in a segment that have outlasted their call
	lastID   uint64                      // is that of the latest order to map, and those come in order
	failure  error                       // is why the latest that failed did
}

// serve obeys orders until the owner closes the socket.
func (b *borrower) serve() {
	message, oob := make([]byte, binary.Size(order{})), make([]byte, sys.RightsSpace)
	for {
		var o order
		n, oobn, _, _, err := b.conn.ReadMsgUnix(message, oob)
		// With no room for a descriptor macOS drops it, fails the read, and gives the order to the next.
		if errors.Is(err, syscall.EMSGSIZE) || errors.Is(err, syscall.EMFILE) {
			continue
		}
		if err == nil {
			_, err = binary.Decode(message[:n], binary.NativeEndian, &o)
		}
		if err != nil {
			return
		}
		switch {
		case o.Inspect:
			b.inspect(sys.ParseRights(oob[:oobn]))
		case o.Map:
			err = b.add(o, sys.ParseRights(oob[:oobn]))
		default:
			err = writeAnswer(b.conn, b.remove(o.ID))
		}
		if err != nil {
			return
		}
	}
}

// add maps a segment, and answers. The error is that of answering.
func (b *borrower) add(o order, fds []int) error {
	var g *segment.Segment
	var failure error = syscall.EMFILE // The kernel drops what there is no room for.
	if len(fds) > 0 {
		g, failure = mapAndClose(fds[0], int(o.Size), o.Writable)
	}
	// The answer goes first, so that the owner hears of a failure no later than a caller.
	err := writeAnswer(b.conn, failure)
	b.mu.Lock()
	defer b.mu.Unlock()
	if failure == nil {
		g.Owner.Set(quarantine.Ending{Path: "an array or store lent to this worker", Verb: "closed", By: "its owner"})
		b.segments[o.ID] = g
	} else {
		b.failure = failure
	}
	b.lastID = o.ID
	b.obeyed.Broadcast()
	return err
}

func (b *borrower) remove(id uint64) error {
	b.mu.Lock()
	g, kept := b.segments[id], b.kept[id]
	delete(b.segments, id)
	delete(b.kept, id)
	b.mu.Unlock()
	if g == nil {
		return nil // It could not be mapped.
	}
	return g.ReleaseAfter(kept.Close())
}

// keep returns a child of s that closes before the segment is unmapped, so that using an array
// in it is then an error rather than a fault.
func (b *borrower) keep(id uint64, s *lifecycle.Scope) *lifecycle.Scope {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kept[id] == nil {
		b.kept[id] = s.Child("lent arrays")
	}
	return b.kept[id]
}

// segment returns a segment that a call has been lent, and which the call's loan keeps
// here. The call may have overtaken the order to map it.
func (b *borrower) segment(id uint64) (*segment.Segment, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.lastID < id {
		_ = b.obeyed.Wait(&b.mu, wait.Exits{}) // The process exits if the owner is gone.
	}
	if g := b.segments[id]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("the worker could not map the array: %w", b.failure)
}

func mapAndClose(fd, size int, writable bool) (*segment.Segment, error) {
	g := &segment.Segment{FD: fd, Writable: writable}
	err := multierr.Append(g.Map(size), sys.Close(fd))
	g.FD = -1
	if err != nil {
		return nil, g.ReleaseAfter(err)
	}
	return g, nil
}

func writeAnswer(conn net.Conn, result error) error {
	var errno syscall.Errno
	if result != nil && !errors.As(result, &errno) {
		errno = syscall.EINVAL
	}
	return binary.Write(conn, binary.NativeEndian, uint32(errno))
}
