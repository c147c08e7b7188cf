//go:build !linux

package bridge

import "github.com/tenure/tenure/internal/sys"

type (
	socket  int
	file    int
	watched struct {
		socket socket
		pidfd  int
	}
)

func newBell() (int, int, error)               { return -1, -1, sys.ErrUnsupported }
func (socket) adopt() (int, error)             { return -1, sys.ErrUnsupported }
func (socket) read([]byte) (int, error)        { return 0, sys.ErrUnsupported }
func (socket) write([]byte) error              { return sys.ErrUnsupported }
func (socket) ring() error                     { return sys.ErrUnsupported }
func (socket) sendFDs(...int) error            { return sys.ErrUnsupported }
func (socket) stopReading()                    {}
func (watched) Read([]byte) (int, error)       { return 0, sys.ErrUnsupported }
func (file) ReadAt([]byte, int64) (int, error) { return 0, sys.ErrUnsupported }
