package procfs

import "slices"

// A ChildLister is [Children] for one walk of a tree. Where children can be found only in the
// table of all processes, it reads that once, and so misses those that start later.
type ChildLister func(pid int) ([]Process, error)

// Children lists the children of a process, zombies included.
func Children(pid int) ([]Process, error) { return NewChildLister()(pid) }

// Tree returns roots and all their descendants, each once.
func Tree(roots []int) []int {
	pids, listed := slices.Clone(roots), make(map[int]bool, len(roots))
	for _, pid := range roots {
		listed[pid] = true
	}
	childrenOf := NewChildLister()
	for i := 0; i < len(pids); i++ {
		children, _ := childrenOf(pids[i]) // It may have ended.
		for _, child := range children {
			if !listed[child.PID] { // A child is met twice if it gets a new parent meanwhile.
				pids, listed[child.PID] = append(pids, child.PID), true
			}
		}
	}
	return pids
}
