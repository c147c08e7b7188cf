//go:build !linux && !darwin

package bridge

import (
	"errors"
	"fmt"
)

var errNoBridge = fmt.Errorf("%w: serving Python needs Linux or macOS", errors.ErrUnsupported)

type (
	socket  int
	watched struct {
		socket socket
		pidfd  int
	}
)

func newWakeup() (int, int, error)       { return -1, -1, errNoBridge }
func (socket) adopt() (int, error)       { return -1, errNoBridge }
func (socket) read([]byte) (int, error)  { return 0, errNoBridge }
func (socket) write([]byte) error        { return errNoBridge }
func (socket) wake() error               { return errNoBridge }
func (socket) sendFDs(...int) error      { return errNoBridge }
func (socket) stopReading()              {}
func (watched) Read([]byte) (int, error) { return 0, errNoBridge }
func readFile(int, []byte) error         { return errNoBridge }
