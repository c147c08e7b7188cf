//go:build darwin || (linux && tenure_posix)

package procfs

import (
	"cmp"
	"os"
	"slices"
)

// Stat describes a process. Its Session and Threads are left zero.
func Stat(pid int) (Process, error) { return describeProcess(cmp.Or(pid, os.Getpid())) }

// Select lists the processes on the machine whose pid passes keep.
func Select(keep func(pid int) bool) ([]Process, error) {
	all, err := processTable()
	// Process 0 is the kernel, and its number would be taken for Self.
	return slices.DeleteFunc(all, func(p Process) bool { return p.PID == 0 || !keep(p.PID) }), err
}

// Group lists the members of a process group, zombies included.
func Group(group int) ([]Process, error) { return groupTable(group) }

// NewChildLister returns a lister for one walk.
func NewChildLister() ChildLister { return listFromTable() }
