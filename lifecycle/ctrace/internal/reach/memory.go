//go:build linux

package reach

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/tenure/tenure/internal/procfs"
)

// A Process is what the tracer knows of the address space, beyond what /proc says.
type Process struct {
	GoMemory  []Span // is all that the Go runtime has mapped
	Tables    []Span // are the tracer's own
	Threads   []Thread
	Abandoned *Abandoned

	StackEnd     uintptr // is where the frames of the main thread begin
	LibcData     uintptr // is any address in libc's initialised globals
	ProgramBreak uintptr // is the end of glibc's first heap
	CacheMark    uintptr // is the second word of a chunk in a thread's cache
}

// FromMemory follows the pointers in globals, thread-local storage, anonymous mappings and
// older blocks. It is quick, and disturbs nothing.
func (s *Search) FromMemory(p *Process) error {
	regions, err := procfs.AllMappings(procfs.Self)
	if err != nil {
		return err
	}
	// Go does not clear the slack after a string, so addresses in its garbage can come back to life.
	// The end of a heap is soon in the midst of new blocks.
	defer clear(regions)
	own := uintptr(unsafe.Pointer(unsafe.SliceData(s.memory)))
	p.Abandoned.prune(s)
	heaps := s.fromHeaps(p, regions)
	defer clear(heaps)
	holes := slices.Concat(p.GoMemory, p.Tables, raceShadow, p.Abandoned.large(), []Span{{own, own + uintptr(len(s.memory))}}, p.stacks(regions), heaps, goGlobals())
	defer clear(holes)
	for _, t := range p.Threads {
		s.take(t.Arg, anywhere)
	}
	for _, globals := range goGlobals() { // FromGo knows which of these are pointers.
		s.fromRoot(globals, nearStart)
	}
	slices.SortFunc(holes, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })

	for _, r := range regions {
		if !isRoot(r) || s.Done() {
			continue
		}
		// The allocator's pointers lead to the headers of chunks, which may lie within the block
		// before. All else among libc's initialised globals leads to the start of a block.
		within := anywhere
		if r.Start <= p.LibcData && p.LibcData < r.End {
			within = 1
		}
		from := r.Start
		for len(holes) > 0 && holes[0].Start < r.End {
			s.fromRoot(Span{from, holes[0].Start}, within)
			from = max(from, holes[0].End)
			if from > r.End {
				break
			}
			holes = holes[1:]
		}
		s.fromRoot(Span{from, r.End}, within)
	}
	if !s.Done() { // An event loop may leave the kernel its only pointer to a connection.
		procfs.EachPolled(func(_ int, data uint64) { s.take(uintptr(data), anywhere) })
		s.drain()
	}
	return nil
}

// isRoot reports whether a region can hold the program's pointers, and is safe to read. That
// of a device is not.
func isRoot(r procfs.Mapping) bool {
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Path, prefix) })
	}
	switch {
	case !r.Readable:
		return false
	case r.Path == "" || startsWith("[heap]", "[stack]", "[anon"):
		return true
	case startsWith("/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_hugepage"):
		return r.Writable
	}
	return r.Writable && !r.Shared && !startsWith("/dev/")
}

// fromRoot follows the pointers in a span, which may be empty, but not those of the suspects
// that lie in it.
func (s *Search) fromRoot(in Span, within uintptr) {
	if in.Start >= in.End {
		return
	}
	for i := max(s.after(in.Start)-1, 0); i < len(s.blocks) && s.blocks[i].Start < in.End; i++ {
		suspect := s.blocks[i].span()
		if suspect.Start > in.Start {
			s.takeAll(Span{in.Start, suspect.Start}, within)
		}
		in.Start = max(in.Start, suspect.End)
	}
	if in.Start < in.End {
		s.takeAll(in, within)
	}
	s.drain()
}

// regionOf returns the region that holds an address, or an empty one.
func regionOf(regions []procfs.Mapping, address uintptr) procfs.Mapping {
	i, _ := slices.BinarySearchFunc(regions, address+1, func(r procfs.Mapping, at uintptr) int { return cmp.Compare(r.End, at) })
	if i < len(regions) && regions[i].Start <= address {
		return regions[i]
	}
	return procfs.Mapping{}
}
