package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tenure/tenure/internal/sys"
)

// A Descriptor is an open descriptor of this process, or on Windows a handle. Numbers are
// reused, so only IsStill can say whether two are the same.
type Descriptor struct {
	FD     int
	File   sys.FileID
	Target string // a path, or such as "pipe:[1234]"

	// Ports are the local one and the peer's, where an Internet socket has no inode. Each is
	// zero while the socket has none.
	Ports [2]int
}

// unnamedFile is the target of a file whose path the system does not give.
const unnamedFile = "file"

// IsStill reports whether d is what had its number earlier, as far as the system can tell.
func (d Descriptor) IsStill(earlier Descriptor) bool {
	if busy := (Descriptor{FD: d.FD, Target: unnamedFile}); d == busy || earlier == busy {
		return true
	}
	for i, port := range d.Ports {
		if port != 0 && earlier.Ports[i] != 0 && port != earlier.Ports[i] {
			return false
		}
	}
	// A file that was renamed or removed has a new target but is the same.
	// Anonymous inodes share one number, and differ only in their target.
	return d.File == earlier.File && (d.Target == earlier.Target || filepath.IsAbs(d.Target) || d.Target == unnamedFile)
}

// Descriptors lists this process's descriptors, even when it has none to spare.
func Descriptors() ([]Descriptor, error) { return DescriptorsAgain(nil) }

// CountDescriptors returns how many descriptors a process has open. For any but Self it needs Linux.
func CountDescriptors(pid int) (int, error) {
	if pid == Self {
		return countOwn()
	}
	numbers, _, err := readNumbers(pathOf(pid, "fd"))
	return len(numbers), err
}

// EachTarget calls fn with the number and target of each descriptor of a process, in order.
// It skips those that close meanwhile.
func EachTarget(pid int, fn func(fd int, target string)) error {
	numbers, _, err := readNumbers(pathOf(pid, "fd"))
	for _, fd := range numbers {
		target, err := os.Readlink(pathOf(pid, "fd/"+strconv.Itoa(fd)))
		if err == nil {
			fn(fd, target)
		} else if errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return err
}

// EachPolled calls fn with each descriptor that an epoll instance of this process watches,
// and the data that its events carry.
func EachPolled(fn func(fd int, data uint64)) {
	all, _ := Descriptors() // Without them, none is known.
	for _, poller := range all {
		if poller.Target != "anon_inode:[eventpoll]" {
			continue
		}
		info, _ := readFile(pathOf(Self, "fdinfo/"+strconv.Itoa(poller.FD)))
		for line := range bytes.Lines(info) {
			if fields := bytes.Fields(line); len(fields) > 5 && string(fields[0]) == "tfd:" {
				fn(int(number(fields[1], 10)), number(fields[5], 16))
			}
		}
	}
}
