//go:build cgo && linux && !asan && !msan

package ctrace

// -rdynamic keeps the names of the program's own C functions when it is stripped.
// Where shm_open is in librt, that must stay linked although the hook defines it.

/*
#cgo LDFLAGS: -rdynamic -ldl -Wl,--no-as-needed -lrt
#include "ctrace.h"
*/
import "C"

import (
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/tenure/tenure/internal/chook"
)

func install() {
	if C.CT_WORKS == 0 {
		chook.Problem = "ctrace is off: it needs glibc, and no sanitizer"
		return
	}
	t := &tracer{ownsHeap: C.ct_heap_is_glibcs() != 0, stacks: map[*C.ct_site][]chook.Frame{}, symbols: symbols{}}
	if chook.Current = t; !t.ownsHeap {
		chook.Problem = "ctrace does not see the C heap: another allocator has replaced glibc's malloc"
	}
}

type tracer struct {
	ownsHeap bool

	mu            sync.Mutex
	objects, heap int // how many checks want each
	stacks        map[*C.ct_site][]chook.Frame
	symbols       symbols
}

func (t *tracer) Begin(heap bool) uint64 { return t.adjust(heap, 1) }

func (t *tracer) End(heap bool) { t.adjust(heap, -1) }

func (t *tracer) adjust(heap bool, by int) (serial uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.objects += by; heap && t.ownsHeap {
		t.heap += by
	}
	return uint64(C.ct_switch(C.int(t.objects), C.int(t.heap)))
}

func (t *tracer) Descriptor(fd int) []chook.Frame { return t.stack(C.ct_descriptor_site(C.int(fd))) }

func (t *tracer) Mappings() (list []chook.Mapping) {
	var buf []C.ct_mapping
	n := C.ct_copy_mappings(nil, 0)
	for room := C.size_t(0); n > room; {
		room = 2 * n
		buf = make([]C.ct_mapping, room)
		n = C.ct_copy_mappings(&buf[0], room)
	}
	for _, m := range buf[:n] {
		list = append(list, chook.Mapping{
			Start: uintptr(m.start), End: uintptr(m.end), Serial: uint64(m.serial), Private: m.private_anonymous != 0, Stack: t.stack(m.site),
		})
	}
	return list
}

func (t *tracer) Heap() (sites []chook.HeapSite, olderFreed int64) {
	var blocks, bytes C.int64_t
	for site := C.ct_newest_site(); site != nil; site = site.older {
		if C.ct_site_counts(site, &blocks, &bytes); blocks > 0 {
			sites = append(sites, chook.HeapSite{Blocks: int64(blocks), Bytes: int64(bytes), Stack: t.stack(site)})
		}
	}
	return sites, int64(C.ct_older_freed())
}

// TableBytes is for benchmarks: the memory that the tracer itself has mapped.
func (t *tracer) TableBytes() int64 { return int64(C.ct_table_bytes()) }

// stack names the frames of a site, from the hooked call out to where Go called C.
func (t *tracer) stack(site *C.ct_site) []chook.Frame {
	if site == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if frames, known := t.stacks[site]; known {
		return frames
	}
	frames, final := []chook.Frame{{Function: C.GoString(site.call)}}, true
	for i := range site.depth {
		f := chook.Frame{Library: "?", Offset: uint64(site.pcs[i])}
		if site.libraries[i] != nil {
			var read bool
			f, read = t.symbols.resolve(C.GoString(site.libraries[i]), uint64(site.offsets[i]))
			final = final && read
		}
		if _, name, ok := strings.Cut(f.Function, "func_"); ok && strings.HasPrefix(f.Function, "_cgo_") {
			frames = append(frames, chook.Frame{Function: "C." + name}) // cgo's wrapper
			break
		}
		if runtime.FuncForPC(uintptr(site.pcs[i])) != nil {
			break
		}
		f.Function = demangle(f.Function)
		frames = append(frames, f)
	}
	if final {
		t.stacks[site] = frames
	}
	return frames
}

func demangle(name string) string {
	if !strings.HasPrefix(name, "_Z") {
		return name
	}
	mangled := append([]byte(name), 0)
	text := C.ct_demangle((*C.char)(unsafe.Pointer(&mangled[0])))
	if text == nil {
		return name
	}
	defer C.free(unsafe.Pointer(text))
	return C.GoString(text)
}
