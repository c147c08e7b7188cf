package leakcheck

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/leakcheck/dirwatch"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/units"
)

// Descriptor is a descriptor that no scope owns.
const Descriptor Kind = "descriptor"

var descriptors = detector{
	what: "unowned descriptors", signed: true,
	kinds: map[Kind]wording{
		Descriptor: {"descriptor", "that no scope owns", "close it, or whatever opened it, on every path; if a library keeps it for life, pass IgnoreFile or IgnoreFunction", failing},
	},
	begin: func(c *Check) (probe, error) {
		startPoller()
		before, err := procfs.Descriptors()
		// What an earlier test has left may be closed, and its number go to the same file again.
		before = slices.DeleteFunc(before, func(d procfs.Descriptor) bool { return !c.growth && isLeftByATest(d) })
		return probe{gained: func(l *look) ([]item, error) { return gainedDescriptors(l, before) }}, err
	},
}

// isLeftByATest reports whether a test has opened d, other than by putting a stream back in its place.
func isLeftByATest(d procfs.Descriptor) bool {
	opening := syshook.Descriptor(d.FD, d.File)
	if !opening.Known() || opening.Guessed || opening.Placed {
		return false
	}
	return opening.TestName() != "" || Leak{Stack: signedFrames(opening.Signature)}.TestFunction() != ""
}

// startPoller makes the runtime open its epoll and eventfd descriptors, which it keeps
// for life, so that they are in every baseline.
var startPoller = sync.OnceFunc(func() {
	if r, w, err := os.Pipe(); err == nil {
		_, _ = r.Close(), w.Close() // They were never used.
	}
})

type descriptorID struct {
	fd   int
	file sys.FileID
	made origin.Stamp // is zero unless its maker is known
}

func gainedDescriptors(l *look, baseline []procfs.Descriptor) (items []item, _ error) {
	now, err := procfs.Descriptors()
	before, ends := make(map[int]procfs.Descriptor, len(baseline)), map[sys.FileID]int{}
	for _, d := range baseline {
		before[d.FD] = d
	}
	for _, d := range now {
		ends[d.File]++
	}
	for _, d := range now {
		// A file that was renamed or removed has a new target but is the same.
		// Anonymous inodes share one number, and differ only in their target.
		old, ok := before[d.FD]
		if ok && old.File == d.File && (old.Target == d.Target || path.IsAbs(d.Target)) {
			continue
		}
		if l.owned().fds[d.FD] || runtimeHolds(d, ends[d.File]) {
			continue
		}
		it, opening := describeDescriptor(d, d.Describe()), syshook.Descriptor(d.FD, d.File)
		it.stack, it.clue = chook.Current.Descriptor(d.FD), descriptorClue(d.FD, it.file)
		if opening.Known() && opening.Stamp < l.since && !l.growth {
			continue
		}
		if !opening.Guessed || it.stack == nil {
			it = it.signedBy(opening.Signature)
		}
		it.id = descriptorID{d.FD, d.File, it.maker.Stamp}
		if pid, ok := d.Process(); ok {
			if l.owned().pids[pid] || l.isNewChild(pid) {
				continue // The process speaks for its pidfd.
			}
			it.name = "pidfd of a process that has been reaped"
			if pid > 0 {
				it.name = fmt.Sprint("pidfd of process ", pid)
			}
		}
		items = append(items, it)
	}
	return withForgottenDescriptors(l, items), err
}

func describeDescriptor(d procfs.Descriptor, name string) item {
	return item{kind: Descriptor, count: 1, usage: units.Usage{FDs: 1}, name: name, class: classOf(d.Target), file: filePath(d.Target), inode: d.File}
}

// withForgottenDescriptors adds those that finalizers have closed, as they may have just now. A
// growth check has its own way of counting them.
func withForgottenDescriptors(l *look, items []item) []item {
	if l.growth {
		return items
	}
	for _, d := range syshook.ForgottenDescriptors(l.since) {
		it := describeDescriptor(d.Was.Descriptor, d.Was.Name).forgottenBy(d.Signature, d.Count)
		it.id, it.usage.FDs = descriptorID{d.Was.FD, d.Was.File, d.Stamp}, d.Count
		items = append(items, it)
	}
	return distinct(items)
}

// distinct keeps the last of the items that have the same id.
func distinct(items []item) []item {
	left := map[any]int{}
	for _, it := range items {
		left[it.id]++
	}
	return slices.DeleteFunc(items, func(it item) bool {
		left[it.id]--
		return left[it.id] > 0
	})
}

// runtimeHolds reports whether d is the standard library's or the checker's own. Its
// file has that many descriptors.
func runtimeHolds(d procfs.Descriptor, descriptors int) bool {
	switch {
	case strings.HasPrefix(d.Target, "pipe:"):
		return descriptors == 2 && isSplicePipe(d)
	case strings.HasPrefix(d.Target, "/sys/fs/cgroup/"):
		// The runtime rereads the CPU limit to adjust GOMAXPROCS.
		return strings.HasPrefix(path.Base(d.Target), "cpu.")
	case d.Target == fmt.Sprintf("/proc/%d/statm", os.Getpid()), isHeapDump(d.Target), dirwatch.Holds(d.FD):
		return true
	}
	return slices.ContainsFunc([]string{"cpuprofile", "trace", "testlogfile"}, func(flag string) bool {
		file := tracing.TestFlag(flag) // Package testing may close it after the last check.
		return file != "" && path.Base(file) == path.Base(d.Target)
	})
}

// isHeapDump reports whether a file is one that another check is reading.
func isHeapDump(target string) bool { return filePath(target) == "/memfd:"+heapdump.FileName }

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

func filePath(target string) string { return strings.TrimSuffix(target, " (deleted)") }

// classOf groups files by directory, and everything else by type.
func classOf(target string) string {
	if path.IsAbs(target) {
		return path.Dir(target)
	}
	class, _, _ := strings.Cut(target, ":[")
	if class == "anon_inode" {
		return target
	}
	return class
}
