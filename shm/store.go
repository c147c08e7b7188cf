package shm

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// A Store is one descriptor and one mapping for any number of arrays, made with
// [NewArray] and [In]. It reuses the pages of closed arrays, which is far
// cheaper than faulting in new ones, in workers too. Its methods may be called
// from any goroutine.
//
// Each array takes whole pages. The memory, in use or kept, counts as the
// store's Bytes and not its arrays'. While tracing is on, an array that reuses
// pages may get a mapping of its own, which is not counted, so that a slice of
// the closed one faults.
//
// A nil or zero Store holds nothing: drawing from it is an error that matches
// [io/fs.ErrInvalid], its Stats are zero, and closing it does nothing.
type Store struct {
	ref     *lifecycle.Ref[*segment.Segment]
	segment *segment.Segment
	keep    int64

	mu    sync.Mutex // It guards the fields below.
	free  freeList
	stats StoreStats
}

// StoreStats is a copy of a store's counters. Sizes are in bytes.
type StoreStats struct {
	Arrays      int   // open now
	Capacity    int64 // rounded up to whole pages
	InUse       int64
	Idle        int64 // pages kept for reuse
	LargestFree int64 // the largest array that would fit now

	Reused, Fresh int64 // handed out so far, from kept pages and from the kernel
}

// A StoreOption configures a store.
type StoreOption interface{ applyStore(*storeConfig) }

type storeOption func(*storeConfig)

func (f storeOption) applyStore(c *storeConfig) { f(c) }

type storeConfig struct{ keep int64 }

// Keep sets how many bytes of idle pages a store keeps for reuse. The rest go
// back to the kernel as arrays close. The default is 256 MiB. macOS and Windows
// take no part of shared memory back, so there all idle pages are kept until the store closes.
func Keep(bytes int64) StoreOption { return storeOption(func(c *storeConfig) { c.keep = bytes }) }

// NewStore returns an empty store that belongs to s, and that can hold capacity
// bytes of arrays at once. Capacity costs only addresses: memory is reserved as
// arrays are made.
func NewStore(s *lifecycle.Scope, capacity int64, opts ...StoreOption) (*Store, error) {
	c := storeConfig{keep: 256 << 20}
	for _, opt := range opts {
		if opt != nil {
			opt.applyStore(&c)
		}
	}
	err := multierr.Append(layout.CheckSize("capacity", capacity), layout.CheckAmount("size given to Keep", c.keep))
	if err != nil {
		return nil, errs.Op("make", "store", err)
	}
	size, g := sys.RoundUp(int(capacity)), segment.New()
	st := &Store{segment: g, keep: c.keep, free: newFreeList(size), stats: StoreStats{Capacity: int64(size)}}
	st.ref, err = lifecycle.Acquire(s, "store", func() (*segment.Segment, error) {
		if err := g.CreateUncommitted("store", size); err != nil {
			return nil, multierr.Append(err, g.Release())
		}
		g.Region = quarantine.NewRegion(g.FD, g.Mem)
		return g, nil
	}, st.release, lifecycle.Cost(segmentCost(lifecycle.Usage{})))
	if err != nil {
		return nil, err
	}
	g.Owner.Set(st.ref)
	st.Handle().SetBacking(g.Backing())
	return st, nil
}

// unmade reports whether st is nil, or did not come from NewStore.
func (st *Store) unmade() bool { return st == nil || st.ref == nil }

func (st *Store) release(g *segment.Segment) error {
	st.mu.Lock()
	st.free, st.stats.Idle = newFreeList(0), 0
	st.mu.Unlock()
	return g.Release()
}

// Stats returns the store's counters.
func (st *Store) Stats() StoreStats {
	if st.unmade() {
		return StoreStats{}
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	stats := st.stats
	stats.LargestFree = int64(st.free.largest())
	return stats
}

// Close closes the store's arrays, wherever they are, and then frees its memory
// here and in every worker.
func (st *Store) Close() error { return st.Handle().Close() }

// Handle returns the handle of the store's entry in its scope.
func (st *Store) Handle() lifecycle.Handle {
	if st.unmade() {
		return lifecycle.Handle{}
	}
	return st.ref.Handle()
}

// draw gives a its memory from a store.
func (a *Array[T]) draw(s *lifecycle.Scope, c *config, size int) error {
	st := c.store
	if st.unmade() {
		return a.fail("make", errs.Unmade("option In has no store", "store", "shm.NewStore"))
	}
	if c.sparse || c.readOnly {
		return a.fail("make", errors.New("an array in a store is reserved and writable; leave out Sparse and ReadOnly"))
	}
	a.home = inStore
	ref, err := lifecycle.Acquire(s, c.label, func() (*segment.Block, error) {
		offset, mem, err := st.take(sys.RoundUp(size))
		if err == nil {
			a.placeAt(st.segment, offset, mem)
		}
		return &a.block, err
	}, func(b *segment.Block) error {
		b.Closed.Store(true)
		pages := b.Mem[:sys.RoundUp(size)]
		err := st.segment.Region.Leave(pages, a.owner.Ending())
		return multierr.Append(err, st.giveBack(span{b.Offset, len(pages), true}))
	}, lifecycle.DependsOn(st.Handle()))
	if err != nil {
		return err
	}
	a.block.Ref = ref
	a.owner.Set(ref)
	if st.segment.Region.IsView(a.block.Mem) { // The leak checker would take it for a mapping that nobody owns.
		ref.Handle().SetBacking(lifecycle.Backing{Memory: a.block.Mem})
	}
	return nil
}

// take returns size bytes that are reserved and zero, and their offset in the store.
func (st *Store) take(size int) (offset int, mem []byte, err error) {
	parts, err := st.reserve(size)
	if len(parts) == 0 {
		return 0, nil, err
	}
	offset = parts[0].offset
	mem = st.segment.Region.Enter(offset, size)
	for _, p := range parts {
		if p.warm { // This is most of the cost, so it is done outside the lock.
			clear(mem[p.offset-offset:][:p.size])
		}
	}
	return offset, mem, nil
}

func (st *Store) reserve(size int) (parts []span, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	parts, ok := st.free.take(size)
	if !ok {
		return nil, fmt.Errorf("%w: the store has no room for %s: %s of its %s is in %s, and its largest free range is %s; close arrays, or give NewStore more capacity",
			lifecycle.ErrLimit, units.Bytes(int64(size)), units.Bytes(st.stats.InUse), units.Bytes(st.stats.Capacity),
			units.Count(int64(st.stats.Arrays), "array"), units.Bytes(int64(st.free.largest())))
	}
	reused := 0
	for _, p := range parts {
		if p.warm {
			reused += p.size
		}
	}
	st.stats.InUse += int64(size)
	st.stats.Idle -= int64(reused)
	if reused < size {
		err = st.warm(parts, size-reused)
	}
	if err != nil {
		st.stats.InUse -= int64(size)
		for _, p := range parts {
			st.free.put(p)
			if p.warm {
				st.stats.Idle += int64(p.size)
			}
		}
		// In a shortage these idle pages go back like the others. That also makes
		// one span of the parts, so that the next refusal does not walk them all.
		return nil, multierr.Combine(err, st.trim(0), st.charge())
	}
	st.stats.Arrays++
	st.stats.Reused += int64(reused)
	st.stats.Fresh += int64(size - reused)
	return parts, nil
}

// warm has the kernel back the cold parts. If that fails midway, those that it
// did back are marked warm.
func (st *Store) warm(parts []span, cold int) error {
	afford := func() error { return cmp.Or(st.charge(), vm.CheckMemory(int64(cold))) }
	err := afford()
	if err != nil && st.stats.Idle > 0 { // Idle pages elsewhere must not crowd the array out.
		err = cmp.Or(st.trim(0), afford())
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		if p := parts[i]; !p.warm {
			var backed bool
			if backed, err = st.segment.Commit(p.offset, p.size); err != nil {
				for done := range parts[:i] {
					parts[done].warm = true
				}
				parts[i].warm = backed
			}
		}
	}
	return err
}

func (st *Store) giveBack(s span) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.free.put(s)
	st.stats.Arrays--
	st.stats.InUse -= int64(s.size)
	st.stats.Idle += int64(s.size)
	if st.stats.Idle <= st.keep {
		return nil
	}
	return multierr.Append(st.trim(st.keep), st.charge())
}

// trim returns idle pages to the kernel until at most keep bytes are left.
func (st *Store) trim(keep int64) error {
	for st.stats.Idle > keep {
		s := st.free.takeLastWarm(sys.RoundUp(int(st.stats.Idle - keep)))
		sys.Announce(st.segment.Mem[s.offset:][:s.size])
		err := sys.Punch(st.segment.FD, int64(s.offset), int64(s.size))
		s.warm = err != nil // If the kernel kept the pages, they still hold data.
		st.free.put(s)
		if errors.Is(err, errors.ErrUnsupported) {
			return nil // On macOS, Windows and gVisor they stay idle, and charged, until the store closes.
		}
		if err != nil {
			return err
		}
		st.stats.Idle -= int64(s.size)
	}
	return nil
}

func (st *Store) charge() error {
	return st.Handle().SetCost(segmentCost(lifecycle.Usage{Bytes: st.stats.InUse + st.stats.Idle}))
}
