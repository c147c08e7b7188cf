package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tenure/tenure/internal/sys"
)

// A Descriptor is an open descriptor of this process. Numbers are reused, so
// two are the same only if all their fields are.
type Descriptor struct {
	FD     int
	File   sys.FileID
	Target string // a path, or such as "pipe:[1234]"
}

// Descriptors lists this process's descriptors, even when it has none to spare.
func Descriptors() ([]Descriptor, error) {
	numbers, own, err := readNumbers(pathOf(Self, "fd"))
	if errors.Is(err, syscall.EMFILE) {
		numbers = everyNumber()
	} else if err != nil {
		return nil, err
	}
	list := make([]Descriptor, 0, len(numbers))
	for _, fd := range slices.DeleteFunc(numbers, func(fd int) bool { return fd == own }) {
		if d, ok := Identify(fd); ok {
			list = append(list, d)
		}
	}
	return list, nil
}

// CountDescriptors returns how many descriptors a process has open.
func CountDescriptors(pid int) (int, error) {
	numbers, _, err := readNumbers(pathOf(pid, "fd"))
	if pid == Self && err == nil {
		return len(numbers) - 1, nil
	}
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

// Process reports whether d is a pidfd, and returns its pid, which is zero once
// the process has been reaped.
func (d Descriptor) Process() (pid int, ok bool) {
	if d.Target != "anon_inode:[pidfd]" && !strings.HasPrefix(d.Target, "pidfd:[") {
		return 0, false
	}
	info, _ := readFile(pathOf(Self, "fdinfo/"+strconv.Itoa(d.FD))) // unreadable counts as reaped
	n, _ := keyed(info, "Pid:")
	return int(n), true
}
