//go:build !linux && !darwin && !windows

package proc

import (
	"net/netip"
	"os"
	"os/exec"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
)

func canSupervise() error                           { return sys.ErrUnsupported }
func treeFDs(*config) int                           { return 0 }
func newPipe(direction) (r, w *os.File, err error)  { return nil, nil, sys.ErrUnsupported }
func buffered(*os.File) int                         { return 0 }
func listenTCP(int) (*socket, error)                { return nil, sys.ErrUnsupported }
func listenUnix(string) (*socket, error)            { return nil, sys.ErrUnsupported }
func passedSocket() (uintptr, bool)                 { return 0, false }
func memoryOf(int) (procfs.Memory, error)           { return procfs.Memory{}, sys.ErrUnsupported }
func (*socket) passTo(*exec.Cmd) error              { return sys.ErrUnsupported }
func (*Process) spawn(*config, *wait.Event) error   { return sys.ErrUnsupported }
func (*Process) listensAt(int) (netip.Addr, error)  { return netip.Addr{}, sys.ErrUnsupported }
func (*Process) treeMemory() (procfs.Memory, error) { return procfs.Memory{}, sys.ErrUnsupported }
