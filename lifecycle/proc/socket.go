package proc

import (
	"io"
	"net"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/sys"
)

// A socket is what a service listens on. A nil one does nothing.
type socket struct {
	file io.Closer // is kept only until the service has its copy, so that a dead one refuses connections
	addr net.Addr
	path string // is a file to remove, if it is still the one with this id
	id   sys.FileID
}

func (k *socket) closeFile() error {
	if k == nil || k.file == nil {
		return nil
	}
	file := k.file
	k.file = nil
	return file.Close()
}

func (k *socket) close() error {
	err := k.closeFile()
	if k != nil && k.path != "" {
		err = multierr.Append(err, sys.RemoveIfSame(k.path, k.id))
	}
	return err
}
