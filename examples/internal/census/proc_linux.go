//go:build !tenure_posix

package census

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Take reads a Count from /proc.
func Take() (Count, error) {
	descriptors, descriptorsErr := os.ReadDir("/proc/self/fd")
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	children, childrenErr := countChildren()
	if err := errors.Join(descriptorsErr, mapsErr, childrenErr); err != nil {
		return Count{}, err
	}
	// The list includes the descriptor through which it was read.
	c := Count{Descriptors: len(descriptors) - 1, Children: children}
	for line := range strings.Lines(string(maps)) {
		// The fields are the range, permissions, offset, device, inode and path.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[3] == "00:00" {
			continue // No file is behind it.
		}
		c.Mappings++
		path := fields[5]
		if strings.HasPrefix(path, "/memfd:") || strings.HasPrefix(path, "/dev/shm/") || strings.HasPrefix(path, "/dev/zero") {
			var start, end uint64
			if _, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end); err != nil {
				return Count{}, fmt.Errorf("reading /proc/self/maps: %w", err)
			}
			c.Shared += int64(end - start)
		}
	}
	return c, nil
}

// countChildren includes those that have exited and are not yet reaped.
func countChildren() (int, error) {
	lists, _ := filepath.Glob("/proc/self/task/*/children") // Only a bad pattern is an error.
	if len(lists) == 0 {
		// The kernel was built without these lists.
		pids, err := Find("status", fmt.Sprintf("\nPPid:\t%d\n", os.Getpid()))
		return len(pids), err
	}
	n := 0
	for _, path := range lists {
		list, _ := os.ReadFile(path) // The thread may have ended.
		n += len(strings.Fields(string(list)))
	}
	return n, nil
}

// Find lists the processes whose file in /proc, such as "environ", holds text.
func Find(file, text string) (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && strings.Contains(read(pid, file), text) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// Command returns the command line of a process.
func Command(pid int) string {
	return strings.TrimSpace(strings.ReplaceAll(read(pid, "cmdline"), "\x00", " "))
}

// read returns nothing for a process that has ended, or that is another user's.
func read(pid int, file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return string(text)
}

// PrivateMemory returns the bytes of RAM that this process alone has mapped.
func PrivateMemory() (bytes int64, err error) {
	text, err := os.ReadFile("/proc/self/smaps_rollup")
	for line := range strings.Lines(string(text)) {
		var key string
		var kiB int64
		if _, err := fmt.Sscan(line, &key, &kiB); err == nil && (key == "Private_Clean:" || key == "Private_Dirty:") {
			bytes += kiB << 10
		}
	}
	return bytes, err
}
