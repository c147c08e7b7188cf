package proc

import (
	"os"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/lifecycle"
)

// Memory measures the command alone. Once it has ended the error is
// [os.ErrProcessDone].
//
// macOS and Windows give one figure, which stands in both fields: the physical
// footprint, and the private bytes. Neither is confined to what is in RAM.
func (p *Process) Memory() (lifecycle.Memory, error) {
	return p.measure(func() (procfs.Memory, error) { return memoryOf(p.pid) })
}

// TreeMemory sums [Process.Memory] over the command, its descendants and its
// supervisor. On Linux, pages that they share are in Proportional once,
// and not in Private.
func (p *Process) TreeMemory() (lifecycle.Memory, error) {
	return p.measure(p.treeMemory)
}

func (p *Process) measure(read func() (procfs.Memory, error)) (lifecycle.Memory, error) {
	if err := p.checkMade("measure"); err != nil {
		return lifecycle.Memory{}, err
	}
	m, err := read()
	if p.gone.IsSet() { // The id may have been another's.
		return lifecycle.Memory{}, p.fail("measure", os.ErrProcessDone)
	}
	return lifecycle.Memory{Private: m.Private, Proportional: m.Proportional}, p.fail("measure", err)
}
