//go:build linux || darwin

package stalls

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/shm"
)

// socket returns one end of a connection whose other end does nothing.
func (s *scene) socket() *net.UnixConn {
	var conn net.Conn
	near, far, err := sys.Socketpair()
	testenv.Check(err)
	for _, fd := range []int{near, far} {
		f := os.NewFile(uintptr(fd), "socket")
		conn = testenv.Must(net.FileConn(f))
		testenv.Check(f.Close())
		testenv.Must(s.outer.Add("socket", conn))
	}
	testenv.Check(conn.(*net.UnixConn).SetWriteBuffer(2048)) // macOS refuses a descriptor that could never fit.
	if s.timeout > 0 {
		testenv.Check(conn.SetDeadline(time.Now().Add(s.timeout)))
	}
	return conn.(*net.UnixConn)
}

func TestSharedArrays(t *testing.T) {
	runRows(t, []row{
		{"Receive", "nothing sent", byOwner | byTimeout, func(s *scene) func() error {
			conn := s.socket()
			return func() error { return second(shm.Receive[byte](s.scope, conn)) }
		}},
		{"Send", "not reading", byOwner | byTimeout, func(s *scene) func() error {
			conn, a := s.socket(), testenv.Must(shm.NewArray[byte](s.scope, nil))
			return func() (err error) {
				for err == nil {
					err = a.Send(conn)
				}
				return err
			}
		}},
	})
}
