//go:build !tenure_posix

package proc

import "github.com/tenure/tenure/internal/procfs"

func memoryOf(pid int) (procfs.Memory, error) { return procfs.MemoryOf(pid) }

func (p *Process) treeMemory() (procfs.Memory, error) {
	return procfs.TotalMemory(procfs.Tree(p.tree.backing().PIDs))
}
