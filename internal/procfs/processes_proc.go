//go:build !darwin && !windows && !(linux && tenure_posix)

package procfs

import (
	"bytes"
	"os"
	"strconv"
	"sync"
)

// Stat describes a process.
func Stat(pid int) (Process, error) { return readStat(pid, readFile) }

// Select lists the processes on the machine whose pid passes keep.
func Select(keep func(pid int) bool) ([]Process, error) {
	pids, _, err := readNumbers("/proc")
	var list []Process
	for _, pid := range pids {
		if keep(pid) {
			if p, err := Stat(pid); err == nil { // otherwise it has just gone
				list = append(list, p)
			}
		}
	}
	return list, err
}

// Group lists the members of a process group, zombies included.
func Group(group int) ([]Process, error) {
	return Select(func(pid int) bool { return groupOf(pid) == group })
}

// listsChildren is false on a kernel without CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// NewChildLister returns a lister for one walk.
func NewChildLister() ChildLister {
	list := listFromThreads
	if !listsChildren() {
		list = listFromTable()
	}
	return func(pid int) ([]Process, error) {
		if pid == Self && childless() {
			return nil, nil
		}
		return list(pid)
	}
}

func listFromThreads(pid int) (list []Process, _ error) {
	threads, _, err := readNumbers(pathOf(pid, "task"))
	for _, tid := range threads {
		for child := range bytes.FieldsSeq(readChildren(pathOf(pid, "task/"+strconv.Itoa(tid)+"/children"))) {
			if p, err := Stat(int(number(child, 10))); err == nil {
				list = append(list, p)
			}
		}
	}
	return list, err
}

// readChildren reads until it gets the same list twice, because the kernel may skip
// a child when another is reaped meanwhile.
func readChildren(path string) (text []byte) {
	for range 5 {
		again, _ := readFile(path) // the thread may have ended
		if bytes.Equal(again, text) {
			break
		}
		text = again
	}
	return text
}
