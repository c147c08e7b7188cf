//go:build !windows

package procfs

import (
	"cmp"
	"os"
	"sync"
)

// listFromTable returns a lister that reads the table of all processes at its first call.
func listFromTable() ChildLister {
	byParent := sync.OnceValues(func() (map[int][]Process, error) {
		all, err := Select(func(int) bool { return true })
		children := map[int][]Process{}
		for _, p := range all {
			children[p.Parent] = append(children[p.Parent], p)
		}
		return children, err
	})
	return func(pid int) ([]Process, error) {
		children, err := byParent()
		return children[cmp.Or(pid, os.Getpid())], err
	}
}
