package leakcheck

import (
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/dirwatch"
	"github.com/tenure/tenure/internal/procfs"
)

// heldOnLinux is the part of runtimeHolds that other systems have no need of.
func heldOnLinux(d procfs.Descriptor, descriptors int) bool {
	switch {
	case strings.HasPrefix(d.Target, "pipe:"):
		return descriptors == 2 && isSplicePipe(d)
	case strings.HasPrefix(d.Target, "/sys/fs/cgroup/"):
		// The runtime rereads the CPU limit to adjust GOMAXPROCS.
		return strings.HasPrefix(path.Base(d.Target), "cpu.")
	}
	memoryFile := "statm" // Package gchold reads it from a timer.
	if !OnLinux {
		memoryFile = "status"
	}
	return d.Target == fmt.Sprintf("/proc/%d/%s", os.Getpid(), memoryFile) || dirwatch.Holds(d.FD)
}

// isSplicePipe reports whether d is an end of one of the pipes that package net pools. Their
// size alone does not tell, since with pages of 64 KiB every pipe has it. But os.Pipe
// registers its pipes with the poller, and other pipes block or come from C.
func isSplicePipe(d procfs.Descriptor) bool {
	const splicePipeSize = 1 << 20
	if d.PipeSize() != splicePipeSize || !d.IsNonblockingAndPrivate() || chook.Current.Descriptor(d.FD) != nil {
		return false
	}
	polled := false
	procfs.EachPolled(func(fd int, _ uint64) { polled = polled || fd == d.FD })
	return !polled
}
