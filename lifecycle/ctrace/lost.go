//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

// #include "ctrace.h"
import "C"

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/lifecycle/ctrace/internal/reach"
)

// searching keeps one search from reading the tables of another.
var searching sync.Mutex

// abandoned is guarded by searching.
var abandoned reach.Abandoned

// A reach.Block must have the size of a ct_block, or this does not compile.
var _ [unsafe.Sizeof(C.ct_block{})]byte = [unsafe.Sizeof(reach.Block{})]byte{}

// Lost does not stop other threads, so a pointer may slip past while one of them moves it.
// A block is lost only if several searches in a row say so.
func (t *tracer) Lost(query chook.Search) ([]chook.Group, error) {
	if suspected, err := hasSuspects(query.Since); !suspected {
		return nil, err
	}
	var suspects []uint64 // are the serials of those that were lost last time, in order
	for round := 1; ; round++ {
		query.Collect() // Finalizers may run a check of their own, so this holds no lock.
		groups, final, err := t.search(query, &suspects, round)
		if final || err != nil {
			return groups, err
		}
	}
}

// hasSuspects reports whether some blocks are out of the reach of C's memory and Go's globals.
// Only then is it worth stopping the world.
func hasSuspects(since chook.Serial) (bool, error) {
	searching.Lock()
	defer searching.Unlock()
	s, err := fromMemory(since, nil)
	if err != nil || s.Done() {
		return false, err
	}
	s.Close()
	return true, nil
}

// search is one round of Lost.
func (t *tracer) search(query chook.Search, suspects *[]uint64, round int) (_ []chook.Group, final bool, _ error) {
	const roundsAlone, roundsBesideC = 2, 5
	searching.Lock()
	defer searching.Unlock()
	s, err := fromMemory(query.Since, *suspects)
	if err != nil || s.Done() {
		return nil, true, err
	}
	defer s.Close()
	othersRun, err := s.FromGo(process(), registers)
	switch {
	case err != nil || s.Done():
		return nil, true, err
	case round >= roundsBesideC || round >= roundsAlone && !othersRun:
		return t.groups(s, query), true, nil
	}
	*suspects = s.Unreached()
	return nil, false, nil
}

// fromMemory begins a search. The caller must close it unless it is done or has failed.
func fromMemory(since chook.Serial, suspects []uint64) (*reach.Search, error) {
	s, err := reach.New(func(to []reach.Block) int {
		return int(C.ct_copy_blocks((*C.ct_block)(unsafe.Pointer(unsafe.SliceData(to))), C.size_t(len(to)), C.uint64_t(since)))
	})
	if err != nil {
		return nil, err
	}
	s.Excuse(func(b *reach.Block) bool {
		_, suspected := slices.BinarySearch(suspects, b.Serial)
		// The loader keeps its blocks, thread-local storage among them, in ways of its own.
		return (*C.ct_site)(b.Site).by_loader != 0 || suspects != nil && !suspected
	})
	switch {
	case s.Done():
	case !knowsGo():
		err = errors.New("ctrace cannot search for pointers on " + runtime.GOARCH + " with " + runtime.Version() + "; AssertNoGrowth still counts blocks")
	default:
		p := process()
		p.CacheMark = uintptr(C.ct_prepare_heap_walk((*C.uintptr_t)(unsafe.Pointer(&p.ProgramBreak))))
		err = s.FromMemory(p)
	}
	if err != nil || s.Done() {
		s.Close()
	}
	return s, err
}

func process() *reach.Process {
	p := &reach.Process{Abandoned: &abandoned, StackEnd: uintptr(C.ct_stack_end()), LibcData: uintptr(C.ct_libc_data())}
	for _, m := range mappingsOf(1) {
		p.GoMemory = append(p.GoMemory, reach.Span{Start: uintptr(m.start), End: uintptr(m.end)})
	}
	for slab := C.ct_slab_before(0); slab != 0; slab = C.ct_slab_before(slab) {
		p.Tables = append(p.Tables, reach.Span{Start: uintptr(slab), End: uintptr(slab) + C.CT_SLAB})
	}
	var size C.size_t
	samples := uintptr(C.ct_sample_tables(&size))
	p.Tables = append(p.Tables, reach.Span{Start: samples, End: samples + uintptr(size)})
	for _, t := range allThreads() {
		p.Threads = append(p.Threads, reach.Thread{
			TID: int(t.tid), Running: t.state == C.CT_RUNNING, IsGos: t.is_gos != 0,
			FirstFrame: uintptr(t.first_frame), StackSize: uintptr(t.stack_size), Canary: uintptr(t.canary), Arg: uintptr(t.arg),
		})
	}
	return p
}

func registers(tid int, fn func(uintptr)) uintptr {
	var words [C.CT_MAX_REGISTERS]C.uintptr_t
	var sp C.uintptr_t
	defer clear(words[:]) // They are on the Go heap, which a later search reads.
	if C.ct_read_registers(C.int(tid), &words[0], &sp) == 0 {
		return 0
	}
	for i := range words {
		fn(uintptr(words[i]))
	}
	return uintptr(sp)
}

// groups sums what is lost by the site of its root, oldest first.
func (t *tracer) groups(s *reach.Search, query chook.Search) (groups []chook.Group) {
	bySite, unclaimed := map[unsafe.Pointer]int{}, map[uintptr]bool{}
	for _, value := range query.Values {
		unclaimed[value] = true
	}
	for b, root := range s.Lost() {
		i, known := bySite[root.Site]
		if !known {
			i, bySite[root.Site] = len(groups), len(groups)
			groups = append(groups, chook.Group{HeapSite: chook.HeapSite{Stack: t.of((*C.ct_site)(root.Site))}, Serial: chook.Serial(root.Serial)})
		}
		g := &groups[i]
		g.Blocks, g.Bytes = g.Blocks+1, g.Bytes+int64(b.Size)
		if b == root {
			g.Roots++
		}
		if len(unclaimed) > 0 {
			s.EachValue(b, func(value uintptr) {
				if unclaimed[value] {
					g.Mentions = append(g.Mentions, value)
					delete(unclaimed, value)
				}
			})
		}
		abandoned.Add(s, b)
		if query.Forget {
			C.ct_take_block(C.uintptr_t(b.Start), C.uint64_t(b.Serial))
		}
	}
	return groups
}
