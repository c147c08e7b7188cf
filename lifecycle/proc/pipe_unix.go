//go:build linux || darwin

package proc

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

func newPipe(direction) (r, w *os.File, err error) {
	err = sys.Call("pipe", func() (err error) {
		r, w, err = os.Pipe()
		return errors.Unwrap(err)
	})
	return r, w, err
}

// buffered returns how many bytes are waiting in a pipe.
func buffered(pipe *os.File) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), bytesWaiting) }) // A closed pipe counts as empty.
	}
	return n
}
