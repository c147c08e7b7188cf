package leakcheck

import (
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// Descriptor is a descriptor that no scope owns.
const Descriptor Kind = "descriptor"

var descriptors = detector{
	what: "unowned descriptors",
	kinds: map[Kind]wording{
		Descriptor: {"descriptor", "that no scope owns", "close it, or hand it to a scope with Add or OwnFD; if a library keeps it for life, pass IgnoreFile"},
	},
	begin: func(*Check) (probe, error) {
		startPoller()
		before, err := procfs.Descriptors()
		return probe{gained: func(l *look) ([]item, error) { return gainedDescriptors(l, before) }}, err
	},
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
		it := item{
			kind: Descriptor, id: descriptorID{d.FD, d.File}, count: 1, usage: units.Usage{FDs: 1},
			name: d.Describe(), class: classOf(d.Target), file: filePath(d.Target), stack: chook.Current.Descriptor(d.FD),
		}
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
	return items, err
}

// splicePipeSize is what package net sets on the pipes that it pools.
const splicePipeSize = 1 << 20

// runtimeHolds reports whether the standard library keeps d for life. Its file has
// that many descriptors.
func runtimeHolds(d procfs.Descriptor, descriptors int) bool {
	switch {
	case strings.HasPrefix(d.Target, "pipe:"):
		return d.PipeSize() == splicePipeSize && descriptors == 2
	case strings.HasPrefix(d.Target, "/sys/fs/cgroup/"):
		// The runtime rereads the CPU limit to adjust GOMAXPROCS.
		return strings.HasPrefix(path.Base(d.Target), "cpu.")
	}
	return false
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
