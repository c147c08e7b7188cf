//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

// -rdynamic keeps the names of the program's own C functions when it is stripped.
// Where shm_open is in librt, that must stay linked although the hook defines it.

/*
#cgo LDFLAGS: -rdynamic -ldl -lm -Wl,--no-as-needed -lrt
#include "ctrace.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"runtime/cgo"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/chook"
)

func install() {
	if C.CT_WORKS == 0 {
		chook.Problem = "ctrace is off: it needs glibc, and no sanitizer"
		return
	}
	chook.NameStatics = nameStatics
	t := &tracer{stacks: stacks{known: map[*C.ct_site]chook.Stack{}, symbols: symbols{}}}
	chook.Current, chook.SeesHeap = t, C.ct_heap_is_glibcs() != 0
	if !chook.SeesHeap {
		chook.Problem = "ctrace does not see the C heap or private anonymous mappings: another allocator has replaced glibc's malloc"
		return
	}
	chook.Profile = &profiler{stacks: &t.stacks}
	C.ct_leave_low_heap() // Packages are initialised on the main thread.
}

type tracer struct {
	mu    sync.Mutex
	users [chook.OlderFrees + 1]int // counts the checks that want each level

	counting sync.Mutex // is held while the counts of the sites are taken and read

	stacks
}

func (t *tracer) Begin(level chook.Level) chook.Serial {
	knowsGo()
	return t.adjust(level, 1)
}

func (t *tracer) End(level chook.Level) { t.adjust(level, -1) }

func (t *tracer) adjust(level chook.Level, by int) chook.Serial {
	t.mu.Lock()
	defer t.mu.Unlock()
	for l := range level + 1 {
		t.users[l] += by
	}
	var heap C.ct_heap_level = C.CT_NO_HEAP
	switch {
	case !chook.SeesHeap:
	case t.users[chook.OlderFrees] > 0:
		heap = C.CT_HEAP_AND_OLDER_FREES
	case t.users[chook.Heap] > 0:
		heap = C.CT_HEAP
	}
	return chook.Serial(C.ct_switch(C.int(t.users[chook.Objects]), heap))
}

func (t *tracer) Descriptor(fd int) chook.Stack { return t.of(C.ct_descriptor_site(C.int(fd))) }

func (t *tracer) File(device, inode uint64) chook.Stack {
	return t.of(C.ct_file_site(C.uint64_t(device), C.uint64_t(inode)))
}

func (t *tracer) Segment(id int) chook.Stack { return t.File(C.CT_SYSV_DEVICE, uint64(id)) }

func (t *tracer) Launcher(since chook.Serial) chook.Stack {
	return t.of(C.ct_only_launcher(C.uint64_t(since)))
}

// copied returns all that one of the ct_copy functions lists.
func copied[T any](fill func(to *T, room C.size_t) C.size_t) []T {
	var list []T
	n := fill(nil, 0)
	for int(n) > len(list) {
		list = make([]T, n+n/4)
		n = fill(&list[0], C.size_t(len(list)))
	}
	return list[:n]
}

func mappingsOf(gos C.int) []C.ct_mapping {
	return copied(func(to *C.ct_mapping, room C.size_t) C.size_t { return C.ct_copy_mappings(to, room, gos) })
}

func allThreads() []C.ct_thread {
	return copied(func(to *C.ct_thread, room C.size_t) C.size_t { return C.ct_copy_threads(to, room) })
}

func (t *tracer) Mappings() (list []chook.Mapping) {
	for _, m := range mappingsOf(0) {
		list = append(list, chook.Mapping{
			Start: uintptr(m.start), End: uintptr(m.end), Serial: chook.Serial(m.serial), Private: m.private_anonymous != 0, Stack: t.of(m.site),
		})
	}
	return list
}

func (t *tracer) Threads(since chook.Serial) (list []chook.Thread) {
	for _, th := range allThreads() {
		if serial := chook.Serial(th.serial); serial > since && th.is_gos == 0 && th.state != C.CT_GONE {
			list = append(list, chook.Thread{Serial: serial, TID: int(th.tid), Ended: th.state == C.CT_ENDED, Stack: t.of(th.site)})
		}
	}
	slices.SortFunc(list, func(a, b chook.Thread) int { return cmp.Compare(a.Serial, b.Serial) })
	return list
}

func (t *tracer) Heap() (live, olderFreed []chook.HeapSite) {
	t.counting.Lock()
	defer t.counting.Unlock()
	add := func(list *[]chook.HeapSite, site *C.ct_site, amount C.ct_amount) {
		if amount.blocks > 0 {
			*list = append(*list, chook.HeapSite{Blocks: int64(amount.blocks), Bytes: int64(amount.bytes), Stack: t.of(site)})
		}
	}
	C.ct_count_blocks()
	for site := C.ct_newest_site(); site != nil; site = site.older {
		add(&live, site, site.live)
		add(&olderFreed, site, C.ct_older_frees(site))
	}
	return live, olderFreed
}

func (*tracer) LiveBytes() int64 { return int64(C.ct_live_bytes()) }

func (t *tracer) Collected(since chook.Serial) (groups []chook.Group) {
	for _, c := range copied(func(to *C.ct_collected, room C.size_t) C.size_t { return C.ct_copy_collected(to, room) }) {
		if serial := chook.Serial(c.serial); serial > since {
			site := chook.HeapSite{Blocks: int64(c.blocks), Bytes: int64(c.bytes), Stack: t.of(c.site)}
			groups = append(groups, chook.Group{HeapSite: site, Roots: int(c.roots), Serial: serial})
		}
	}
	return groups
}

// TableBytes is for benchmarks: the memory that the tracer itself has mapped.
func (*tracer) TableBytes() int64 { return int64(C.ct_table_bytes()) }

// NextHandle relies on package cgo numbering its handles in order.
func (*tracer) NextHandle() uintptr {
	h := cgo.NewHandle(nil)
	h.Delete()
	return uintptr(h) + 1
}

func (*tracer) HandleType(handle uintptr) (name string, live bool) {
	defer func() { _ = recover() }() // A panic is the only way in which a handle says that it is gone.
	return fmt.Sprintf("%T", cgo.Handle(handle).Value()), true
}
