//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

// #include "ctrace.h"
import "C"

import "github.com/tenure/tenure/internal/chook"

func (t *tracer) Heap() (live, olderFreed []chook.HeapSite) {
	var blocks, bytes C.int64_t
	for site := C.ct_newest_site(); site != nil; site = site.older {
		C.ct_site_counts(site, &blocks, &bytes)
		if blocks <= 0 {
			continue
		}
		counted := chook.HeapSite{Blocks: int64(blocks), Bytes: int64(bytes), Stack: t.of(site)}
		if counted.Stack[0].Function == "free" {
			olderFreed = append(olderFreed, counted)
		} else {
			live = append(live, counted)
		}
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
