// Package kernel is the leak checker's kernel layer: it finds the descriptors,
// mappings and children that a process has gained since a baseline.
package kernel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/procfs"
)

// A View is what the process held at one moment.
type View struct {
	Descriptors []procfs.Descriptor
	Mappings    []procfs.Mapping
	Children    []procfs.Process

	// Anonymous is private memory that is known, by other means, to be new.
	Anonymous []Range

	// Why a list is missing, by Kind.
	Errs [3]error
}

// Look takes a View.
func Look() *View {
	warmUp()
	v := new(View)
	v.Descriptors, v.Errs[Descriptor] = procfs.Descriptors()
	v.Mappings, v.Errs[Mapping] = procfs.Mappings(procfs.Self)
	v.Children, v.Errs[Child] = procfs.Children(procfs.Self)
	return v
}

// Kind is a kind of kernel object.
type Kind int

// The kinds.
const (
	Descriptor Kind = iota
	Mapping
	Child
)

// An Object is something that the process has gained.
type Object struct {
	Kind  Kind
	Key   string // tells it from any other
	Path  string // the file or program, to match ignore patterns against
	Text  string // for people
	Class string // the same for objects that probably leaked at one place

	FD     int
	Range  Range
	Memory bool // a mapping of memory rather than of a file
}

// A Range is the addresses from Start up to End.
type Range struct{ Start, End uintptr }

// Owned lists the objects that a scope accounts for.
type Owned struct {
	FDs, PIDs map[int]bool
	Memory    []Range
}

// Gained returns what v has that base lacked and nobody owns. It says nothing
// of a kind that either view could not list.
func (v *View) Gained(base *View, owned Owned) (objects []Object) {
	listed := func(k Kind) bool { return v.Errs[k] == nil && base.Errs[k] == nil }
	if listed(Descriptor) {
		objects = append(objects, v.gainedDescriptors(base, owned)...)
	}
	if listed(Mapping) {
		objects = append(objects, v.gainedMappings(base, owned.Memory)...)
	}
	if listed(Child) {
		objects = append(objects, v.gainedChildren(base, owned)...)
	}
	return objects
}

func (v *View) gainedDescriptors(base *View, owned Owned) (objects []Object) {
	before := make(map[int]procfs.Descriptor, len(base.Descriptors))
	for _, d := range base.Descriptors {
		before[d.FD] = d
	}
	for _, d := range v.Descriptors {
		// A file that was renamed or removed has a new target but is the same.
		// Anonymous inodes share one number, and differ only in their target.
		old, ok := before[d.FD]
		if ok && old.File == d.File && (old.Target == d.Target || path.IsAbs(d.Target)) {
			continue
		}
		if owned.FDs[d.FD] || v.runtimeHolds(d) {
			continue
		}
		o := Object{
			Kind: Descriptor, Key: fmt.Sprint("descriptor ", d.FD, d.File), FD: d.FD,
			Path: filePath(d.Target), Text: d.Describe(), Class: classOf(d.Target),
		}
		if pid, ok := d.Process(); ok {
			if owned.PIDs[pid] || v.hasChild(pid) && !base.hasChild(pid) {
				continue // the process speaks for its pidfd
			}
			o.Text = "pidfd of a process that has been reaped"
			if pid > 0 {
				o.Text = fmt.Sprint("pidfd of process ", pid)
			}
		}
		objects = append(objects, o)
	}
	return objects
}

func (v *View) hasChild(pid int) bool {
	return slices.ContainsFunc(v.Children, func(p procfs.Process) bool { return p.PID == pid })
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

// gainedMappings compares by address range, because the kernel splits and
// merges the mappings of one file as it likes.
func (v *View) gainedMappings(base *View, owned []Range) (objects []Object) {
	owned = slices.SortedFunc(slices.Values(owned), func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	owned = slices.Compact(owned)
	libraries := v.libraries()
	for _, m := range v.Mappings {
		if !m.Shared && libraries[m.File] || systemCache(m.Path) {
			continue
		}
		var known []Range
		first, _ := slices.BinarySearchFunc(base.Mappings, m.Start+1, func(b procfs.Mapping, at uintptr) int { return cmp.Compare(b.End, at) })
		for _, old := range base.Mappings[first:] {
			if old.Start >= m.End {
				break
			}
			if old.File == m.File {
				known = append(known, Range{old.Start, old.End})
			}
		}
		for _, fresh := range subtract(Range{m.Start, m.End}, known) {
			for _, r := range subtract(fresh, owned) {
				objects = append(objects, mappingObject(m, r))
			}
		}
	}
	for _, fresh := range v.Anonymous {
		for _, r := range subtract(fresh, owned) {
			objects = append(objects, Object{Kind: Mapping, Key: fmt.Sprint("anonymous ", r), Text: "private anonymous memory", Range: r, Memory: true})
		}
	}
	return objects
}

func mappingObject(m procfs.Mapping, r Range) Object {
	o := Object{
		Kind: Mapping, Key: fmt.Sprint("mapping ", r, m.File), Range: r,
		Path: filePath(m.Path), Text: m.Path, Class: classOf(m.Path),
	}
	switch {
	case o.Path == "/dev/zero":
		o.Text, o.Memory = "shared anonymous memory", true
	case strings.HasPrefix(o.Path, "/memfd:"), strings.HasPrefix(o.Path, "/SYSV"), strings.HasPrefix(o.Path, "/dev/shm/"):
		o.Text, o.Memory = o.Path, true
	}
	return o
}

// subtract returns the parts of r outside holes, which are in order.
func subtract(r Range, holes []Range) (parts []Range) {
	for _, h := range holes {
		if h.End <= r.Start {
			continue
		}
		if h.Start >= r.End {
			break
		}
		if h.Start > r.Start {
			parts = append(parts, Range{r.Start, h.Start})
		}
		r.Start = h.End
	}
	if r.Start < r.End {
		parts = append(parts, r)
	}
	return parts
}

func (v *View) gainedChildren(base *View, owned Owned) (objects []Object) {
	for _, p := range v.Children {
		same := func(old procfs.Process) bool { return old.PID == p.PID && old.Started == p.Started }
		if owned.PIDs[p.PID] || slices.ContainsFunc(base.Children, same) {
			continue
		}
		command, state := p.Command(), "running"
		if p.Dead() {
			state = "a zombie: it has exited, and nobody called Wait"
		}
		program, _, _ := strings.Cut(command, " ")
		objects = append(objects, Object{
			Kind: Child, Key: fmt.Sprint("child ", p.PID, p.Started), Path: program,
			Text: fmt.Sprintf("%.120s (pid %d, %s)", command, p.PID, state), Class: program + state,
		})
	}
	return objects
}
