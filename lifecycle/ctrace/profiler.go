//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

// #include "ctrace.h"
import "C"

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/lifecycle/ctrace/internal/heapprofile"
)

// profiler is the chook.Profiler.
type profiler struct {
	stacks *stacks

	mu      sync.Mutex
	rate    int   // is the user's
	whyOff  error // says why that is zero
	holds   []int // are the rates of the calls of Hold that are in effect
	applied int   // is the rate at which C samples
}

func (p *profiler) SetRate(bytes int, whyOff error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rate, p.whyOff = bytes, whyOff
	p.apply()
}

func (p *profiler) Hold(bytes int) (release func(), wasOn bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = append(p.holds, bytes)
	p.apply()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		i := slices.Index(p.holds, bytes)
		p.holds = slices.Delete(p.holds, i, i+1)
		p.apply()
	}, p.rate != 0
}

// apply has C sample at the finest rate that anyone wants. The mutex is held.
func (p *profiler) apply() {
	rate := min(p.rate, math.MaxInt32) // The longest gap must fit in a word.
	for _, held := range p.holds {
		if rate == 0 || held < rate {
			rate = held
		}
	}
	if rate != p.applied {
		knowsGo()
		C.ct_set_sample_rate(C.size_t(rate), C.uint64_t(rand.Uint64()))
		p.applied = rate
	}
}

func allTallies() []C.ct_tally {
	return copied(func(to *C.ct_tally, room C.size_t) C.size_t { return C.ct_copy_tallies(to, room) })
}

func rounded(estimate C.double) int64 { return int64(math.Round(float64(estimate))) }

func (p *profiler) Live() (sites []chook.SampledSite) {
	for _, t := range allTallies() {
		if t.samples != 0 {
			sites = append(sites, chook.SampledSite{Blocks: rounded(t.live_blocks), Bytes: rounded(t.live_bytes), Site: sampledSite{p.stacks, t.site}})
		}
	}
	return sites
}

type sampledSite struct {
	stacks *stacks
	site   *C.ct_site
}

func (s sampledSite) Stack() chook.Stack { return s.stacks.name(s.site, false) }

func (*profiler) Totals() (chook.HeapTotals, error) {
	var inUse, kept C.size_t
	if C.ct_heap_totals(&inUse, &kept) == 0 {
		return chook.HeapTotals{}, errors.New("the allocator's totals need mallinfo2; build with glibc 2.33 or later")
	}
	return chook.HeapTotals{InUse: int64(inUse), Kept: int64(kept)}, nil
}

func (p *profiler) Write(w io.Writer) error {
	p.mu.Lock()
	rate, whyOff, tallies := p.rate, p.whyOff, allTallies()
	p.mu.Unlock()
	if rate == 0 {
		return whyOff
	}
	b := heapprofile.New(programPath(), rate)
	for _, t := range tallies {
		if t.all_blocks != 0 {
			b.Add(nameStatics(p.stacks.name(t.site, false)), heapprofile.Amounts{
				AllBlocks: rounded(t.all_blocks), AllBytes: rounded(t.all_bytes), LiveBlocks: rounded(t.live_blocks), LiveBytes: rounded(t.live_bytes),
			})
		}
	}
	return b.Write(w)
}
