//go:build darwin || (linux && tenure_posix) || windows

package proc

import "github.com/tenure/tenure/internal/procfs"

func memoryOf(pid int) (procfs.Memory, error) {
	bytes, err := procfs.Footprint(pid)
	return procfs.Memory{Private: bytes, Proportional: bytes}, err
}

// treeMemory fails only if it can measure none of the tree, since any member may end meanwhile.
func (p *Process) treeMemory() (procfs.Memory, error) {
	var sum int64
	for _, pid := range p.members() {
		bytes, _ := procfs.Footprint(pid)
		sum += bytes
	}
	if sum == 0 {
		return memoryOf(p.pid)
	}
	return procfs.Memory{Private: sum, Proportional: sum}, nil
}
