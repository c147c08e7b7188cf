package leakcheck

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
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
		openRuntimeDescriptors()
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

type descriptorID struct {
	fd     int
	file   sys.FileID
	ports  [2]int
	target string       // is empty unless it has no inode
	made   origin.Stamp // is zero unless its maker is known
}

func idOfDescriptor(d procfs.Descriptor, made origin.Stamp) descriptorID {
	id := descriptorID{fd: d.FD, file: d.File, ports: d.Ports, made: made}
	if d.File == (sys.FileID{}) {
		id.target = d.Target
	}
	return id
}

func gainedDescriptors(l *look, baseline []procfs.Descriptor) (items []item, _ error) {
	now, err := procfs.DescriptorsAgain(baseline)
	before, ends := make(map[int]procfs.Descriptor, len(baseline)), map[sys.FileID]int{}
	for _, d := range baseline {
		before[d.FD] = d
	}
	for _, d := range now {
		ends[d.File]++
	}
	newChildren := sync.OnceValue(l.newChildren)
	for _, d := range now {
		if old, ok := before[d.FD]; ok && d.IsStill(old) {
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
		it.id = idOfDescriptor(d, it.maker.Stamp)
		if pid, ok := d.Process(); ok {
			if l.owned().pids[pid] || newChildren()[pid] {
				continue // The process speaks for its pidfd.
			}
			it = asProcessDescriptor(it, pid)
		}
		items = append(items, it)
	}
	return withForgottenDescriptors(l, items), err
}

// asProcessDescriptor names a pidfd, or on Windows the handle of a process, which is all that is
// seen there of a child that has exited, and that nobody has waited for.
func asProcessDescriptor(it item, pid int) item {
	switch {
	case !hasZombies:
		it.name, it.clue = fmt.Sprintf("handle of process %d, which Wait would close", pid), pidClue(pid)
	case pid > 0:
		it.name = fmt.Sprint("pidfd of process ", pid)
	default:
		it.name = "pidfd of a process that has been reaped"
	}
	return it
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
		it.id, it.usage.FDs = idOfDescriptor(d.Was.Descriptor, d.Stamp), d.Count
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

func filePath(target string) string { return strings.TrimSuffix(target, " (deleted)") }

// classOf groups files by directory, and everything else by type.
func classOf(target string) string {
	if filepath.IsAbs(target) {
		return filepath.Dir(target)
	}
	class, _, _ := strings.Cut(target, ":[")
	if class == "anon_inode" {
		return target
	}
	return class
}
