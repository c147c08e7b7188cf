//go:build !linux

package proc

import (
	"os"

	"github.com/tenure/tenure/internal/sys"
)

func treeFDs(*config) int              { return 0 }
func buffered(*os.File) int            { return 0 }
func (p *Process) spawn(*config) error { return sys.ErrUnsupported }
