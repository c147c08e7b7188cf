package shm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"reflect"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/npy"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// An array travels as one descriptor with a parcel: JSON, padded with spaces to a
// fixed size, which suits stream and datagram sockets alike.
const (
	parcelSize    = 1024
	parcelVersion = 1
)

type parcel struct {
	Version int    `json:"version"`
	Type    string `json:"type"`
	Shape   []int  `json:"shape"`
	Offset  int64  `json:"offset"`

	// ReadOnly asks for what the descriptor cannot enforce.
	ReadOnly bool `json:"readonly,omitempty"`
}

var errNoConn = errors.New("the connection is nil; check the error from making it")

// Send passes the array over a Unix socket, with its type and shape, to a process
// that calls [Receive]. The array stays open here, and its memory lasts until
// both have closed it. The only option that applies is [ReadOnly]. Send obeys the
// deadlines of conn. If the array closes while Send waits for room, the error is
// [lifecycle.ErrClosed], and conn is left with no write deadline.
//
// On Windows the error matches [errors.ErrUnsupported], as does that of Receive.
func (a *Array[T]) Send(conn *net.UnixConn, opts ...Option) error {
	if err := a.checkMade("send"); err != nil {
		return err
	}
	if conn == nil {
		return a.fail("send", errNoConn)
	}
	if err := canPassDescriptors(); err != nil {
		return a.fail("send", err)
	}
	p := parcel{Version: parcelVersion, Type: typeName(reflect.TypeFor[T]()), Shape: append([]int{}, a.shape...), Offset: int64(a.block.Offset)}
	fd, err := a.reopen(newConfig("", opts).readOnly || !a.Writable())
	if errors.Is(err, errors.ErrUnsupported) {
		p.ReadOnly = true
		fd, err = a.reopen(false)
	}
	if err != nil {
		return a.fail("send", err)
	}
	text, err := json.Marshal(p)
	if err != nil || len(text) > parcelSize {
		return a.fail("send", multierr.Append(fmt.Errorf("%d axes are too many to describe; use fewer", len(a.shape)), sys.Close(fd)))
	}
	text = append(text, bytes.Repeat([]byte(" "), parcelSize-len(text))...)
	err = untilClosed(&a.block.Segment.Releasing, conn.SetWriteDeadline, func() error {
		n, err := sys.SendFD(conn, text, fd)
		if err == nil && n < len(text) {
			_, err = conn.Write(text[n:])
		}
		return err
	})
	if errors.Is(err, lifecycle.ErrClosed) {
		err = unexported.ClosedError(a.ref())
	}
	return a.fail("send", multierr.Append(err, sys.Close(fd)))
}

// untilClosed runs transfer, which blocks on the caller's connection, and cuts it
// short if owner closes. Only a deadline can do that and leave the connection open.
func untilClosed(owner wait.Owner, setDeadline func(time.Time) error, transfer func() error) (err error) {
	exits := wait.Exits{Owners: [2]wait.Owner{owner}}
	if err := exits.Err(); err != nil {
		return err
	}
	// Setting a deadline fails only on a closed connection, where nothing blocks.
	closed := wait.Do(exits, func() { err = transfer() }, func() { _ = setDeadline(time.Unix(1, 0)) })
	if closed == nil {
		return err
	}
	_ = setDeadline(time.Time{})
	if err == nil {
		return nil // It was just in time.
	}
	return closed
}

// Receive waits for an array that [Array.Send] has sent, and maps it. It is an
// error if the element type is not T. The array belongs to s. Receive obeys the
// deadlines of conn, and its error matches [io.EOF] if the peer has closed. If s
// closes while Receive waits, the error is [lifecycle.ErrClosed], and conn is left
// with no read deadline.
func Receive[T any](s *lifecycle.Scope, conn *net.UnixConn, opts ...Option) (_ *Array[T], err error) {
	c := newConfig("array", opts)
	a := &Array[T]{name: c.label}
	if _, err := a.setShape(nil); err != nil || c.validate(false) != nil {
		return nil, a.fail("receive", cmp.Or(err, c.validate(false)))
	}
	if conn == nil {
		return nil, a.fail("receive", errNoConn)
	}
	if s.Handle() == (lifecycle.Handle{}) {
		return nil, a.fail("receive", errs.ErrNoScope)
	}
	if err := canPassDescriptors(); err != nil {
		return nil, a.fail("receive", err)
	}
	var p parcel
	var fds []int
	err = untilClosed(s, conn.SetReadDeadline, func() (err error) {
		p, fds, err = readParcel(conn)
		return err
	})
	defer func() {
		for _, fd := range fds {
			_ = sys.Close(fd) // never used
		}
	}()
	if err != nil {
		return nil, a.fail("receive", err)
	}
	t := reflect.TypeFor[T]()
	size, err := a.setShape(p.Shape)
	if p.Type != typeName(t) {
		err = fmt.Errorf("its elements are %q, and %v is %q; use the sender's type", p.Type, t, typeName(t))
	}
	if err != nil {
		return nil, a.fail("receive", err)
	}
	c.readOnly = c.readOnly || p.ReadOnly
	cost := lifecycle.Usage{Bytes: int64(size)}
	if p.Offset > 0 {
		a.home, cost = inFile, lifecycle.Usage{FileBytes: int64(size)}
	}
	return a.orNil(a.acquire(s, &c, source{cost: cost, open: func(g *segment.Segment) (int, error) {
		g.FD, fds = fds[0], nil
		have, err := inspectForeign(g)
		if err != nil {
			return 0, err
		}
		if p.Offset < 0 || p.Offset > min(have, int64(sys.MaxSize))-int64(size) || p.Offset%int64(t.Align()) != 0 {
			return 0, fmt.Errorf("%d bytes at offset %d do not lie aligned within its %d; send it with Array.Send", size, p.Offset, have)
		}
		return int(p.Offset), g.Map(int(p.Offset) + size)
	}}))
}

// readParcel returns the descriptors that arrived, even with an error.
func readParcel(conn *net.UnixConn) (p parcel, fds []int, err error) {
	text, oob := make([]byte, parcelSize), make([]byte, sys.RightsSpace)
	n, oobn, _, _, err := conn.ReadMsgUnix(text, oob)
	if err != nil {
		return p, nil, err
	}
	fds = sys.ParseRights(oob[:oobn])
	if len(fds) == 0 && n < parcelSize || len(fds) > 1 {
		return p, fds, errors.New("the message is not an array; send one with Array.Send")
	}
	if _, err := io.ReadFull(conn, text[n:]); err != nil {
		return p, fds, err
	}
	if err := json.Unmarshal(text, &p); err != nil || p.Version != parcelVersion {
		return p, fds, fmt.Errorf("the message is not an array of format version %d; send one with Array.Send", parcelVersion)
	}
	if len(fds) == 0 {
		return p, nil, errors.New("its descriptor did not arrive, as happens when this process has none to spare; raise ulimit -n")
	}
	return p, fds, nil
}

// typeName is NumPy's name for t, or else its size and a hash of its layout.
func typeName(t reflect.Type) string {
	if descr := npy.Descr(t); descr != "" {
		return descr
	}
	h := fnv.New64a()
	if t.Kind() == reflect.Array {
		fmt.Fprint(h, t.Len(), typeName(t.Elem()))
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		fmt.Fprint(h, t.Field(i).Offset, typeName(t.Field(i).Type), ";")
	}
	return fmt.Sprintf("|V%d:%016x", t.Size(), h.Sum64())
}
