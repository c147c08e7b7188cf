package proc

import (
	"net/netip"
	"slices"

	"github.com/tenure/tenure/internal/procfs"
)

// listensAt returns the address at which the tree listens on a port, or the zero address if
// nothing does. If another process does, the error is errPortTaken.
func (p *Process) listensAt(port int) (none netip.Addr, _ error) {
	holders, err := procfs.PortHolders(port)
	if err != nil || len(holders) == 0 {
		return none, err
	}
	members := p.members()
	// Wine gives zero for every holder, which is then taken on trust.
	if slices.ContainsFunc(holders, func(h procfs.PortHolder) bool { return h.PID != 0 && !slices.Contains(members, h.PID) }) {
		return none, errPortTaken
	}
	return holders[0].Addr, nil
}
