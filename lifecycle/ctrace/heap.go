//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

// #include "ctrace.h"
import "C"

import "github.com/tenure/tenure/internal/chook"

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
