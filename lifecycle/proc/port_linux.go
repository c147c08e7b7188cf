//go:build !tenure_posix

package proc

import (
	"net/netip"

	"github.com/tenure/tenure/internal/procfs"
)

// listensAt returns the address at which the tree listens on a port, or the zero address if
// nothing does. If another process does, the error is errPortTaken.
func (p *Process) listensAt(port int) (none netip.Addr, _ error) {
	sockets, err := procfs.Listeners(port)
	if err != nil || len(sockets) == 0 {
		return none, err
	}
	held, complete := procfs.TreeTargets(p.tree.backing().PIDs)
	for _, l := range sockets {
		if !held[l.Target] && complete {
			return none, errPortTaken
		}
	}
	return sockets[0].Addr, nil
}
