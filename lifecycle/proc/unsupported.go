//go:build !linux

package proc

import (
	"os"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

func canSupervise() error                           { return sys.ErrUnsupported }
func treeFDs(*config) int                           { return 0 }
func buffered(*os.File) int                         { return 0 }
func listenTCP(int) (*socket, error)                { return nil, sys.ErrUnsupported }
func listenUnix(string) (*socket, error)            { return nil, sys.ErrUnsupported }
func (p *Process) spawn(*config, *wait.Event) error { return sys.ErrUnsupported }
