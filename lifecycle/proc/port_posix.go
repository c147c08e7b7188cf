//go:build darwin || (linux && tenure_posix)

package proc

import (
	"net/netip"
	"slices"

	"github.com/tenure/tenure/internal/procfs"
)

// listensAt returns the address at which the tree listens on a port, or the zero address if
// it does not. If another process does too, the error is errPortTaken.
func (p *Process) listensAt(port int) (none netip.Addr, _ error) {
	if len(procfs.ListenersOf(p.members(), port)) == 0 {
		return none, nil
	}
	// With SO_REUSEADDR one socket can have the port at every address, and another at 127.0.0.1.
	// Only each process can be asked, so this is left until the tree listens.
	table, err := procfs.Select(func(int) bool { return true })
	everyone := make([]int, len(table))
	for i, process := range table {
		everyone[i] = process.PID
	}
	all, own := procfs.ListenersOf(everyone, port), procfs.ListenersOf(p.members(), port)
	if err != nil || len(own) == 0 {
		return none, err
	}
	if slices.ContainsFunc(all, func(l procfs.Listener) bool { return !slices.Contains(own, l) }) {
		return none, errPortTaken
	}
	return own[0].Addr, nil
}
