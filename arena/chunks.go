package arena

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// Each new chunk is as large as all before it, within these bounds, unless one
// allocation needs more.
const (
	minChunk = 64 << 10
	maxChunk = 64 << 20
)

type chunk struct {
	mem     []byte
	promise *vm.Promise
	used    int // So many bytes were in use when the arena moved on from it.

	// These are zero unless the guard has moved the chunk in a Rewind.
	from     int // The allocations before this offset are in the remnants.
	remnants []remnant
}

// advance makes current a chunk with room for an allocation.
func (a *Arena) advance(size, align int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed.Load() {
		return lifecycle.ErrClosed
	}
	padded := int64(size) + int64(max(align-sys.PageSize, 0))
	if err := layout.CheckSize("size with its alignment", padded); err != nil {
		return err
	}
	need := sys.RoundUp(int(padded))
	if a.used == 0 && a.current >= 0 { // The current chunk is empty, so it is idle too.
		a.current--
		a.base, a.size = nil, 0
		if a.current >= 0 {
			a.enter(a.current, a.chunks[a.current].used)
		}
	}
	next := a.current + 1
	idle := a.chunks[next:]
	if i := slices.IndexFunc(idle, func(c chunk) bool { return len(c.mem) >= need }); i >= 0 {
		idle[0], idle[i] = idle[i], idle[0]
	} else if err := a.addChunk(need); err != nil {
		return err
	}
	if a.current >= 0 {
		a.chunks[a.current].used = int(a.used)
	}
	a.enter(next, 0)
	return nil
}

func (a *Arena) enter(i, used int) {
	a.current, a.base, a.used, a.size = -1, nil, 0, 0
	if i < len(a.chunks) {
		mem := a.chunks[i].mem
		a.current, a.base, a.used, a.size = i, unsafe.Pointer(&mem[0]), uintptr(used), uintptr(len(mem))
	}
}

// addChunk maps at least need bytes, and places them after the current chunk.
func (a *Arena) addChunk(need int) error {
	// The idle chunks are all too small, and would only crowd this one out of
	// what Reset keeps.
	if err := a.dropFrom(a.current+1, func() quarantine.Ending { return quarantine.Ending{} }); err != nil {
		return err
	}
	size := max(need, sys.RoundUp(int(min(max(a.mapped, minChunk), maxChunk))))
	if room := (a.keep - a.mapped) &^ int64(sys.PageSize-1); int64(need) <= room {
		size = int(min(int64(size), room)) // Reset can then keep it.
	}
	err := a.mapChunk(size)
	for size > need && (errors.Is(err, lifecycle.ErrLimit) || errors.Is(err, syscall.ENOMEM)) {
		size = max(need, sys.RoundUp(size/2))
		err = a.mapChunk(size)
	}
	if errors.Is(err, syscall.ENOMEM) {
		return fmt.Errorf("%w; ask for less, or Reset more often", err)
	}
	return err
}

func (a *Arena) mapChunk(size int) error {
	cost := a.cost()
	cost.Mappings, cost.Bytes = cost.Mappings+1, cost.Bytes+int64(size)
	if err := a.memory.SetCost(cost); err != nil {
		return err
	}
	var mem []byte
	promise := new(vm.Promise)
	err := promise.Add(int64(size))
	if err == nil {
		mem, err = vm.Map(-1, 0, size, sys.ReadWrite, sys.Private)
	}
	if err != nil {
		promise.End()
		return multierr.Append(err, a.memory.SetCost(a.cost()))
	}
	promise.Place(mem)
	a.chunks = append(a.chunks, chunk{mem: mem, promise: promise})
	a.mapped += int64(size)
	return nil
}

func (a *Arena) cost() lifecycle.Usage {
	return lifecycle.Usage{Mappings: len(a.chunks), Bytes: a.mapped}
}

// dropFrom unmaps the chunks from index i on.
func (a *Arena) dropFrom(i int, ending func() quarantine.Ending) (err error) {
	if i >= len(a.chunks) {
		return nil
	}
	for _, c := range a.chunks[i:] {
		c.promise.End()
		c.trimRemnants(0, ending)
		err = multierr.Append(err, quarantine.Retire(c.mem, ending()))
		a.mapped -= int64(len(c.mem))
	}
	a.chunks = slices.Delete(a.chunks, i, len(a.chunks))
	return multierr.Append(err, a.memory.SetCost(a.cost()))
}

// retreatTo takes back all that lies after p. Zeroing it here, in one sweep, is
// what lets an allocation leave the memory untouched. a.mu is held.
func (a *Arena) retreatTo(p position, verb string) (err error) {
	if a.closed.Load() {
		return lifecycle.ErrClosed
	}
	if a.current >= 0 {
		a.chunks[a.current].used = int(a.used)
	}
	r := retreat{arena: a, verb: verb}
	kept, room := p.chunk, a.keep
	for i := p.chunk; i < len(a.chunks); i++ {
		c, from := &a.chunks[i], 0
		switch {
		case i == p.chunk && p.used > 0:
			from = p.used
		case int64(len(c.mem)) > room:
			continue
		default:
			room -= int64(len(c.mem))
		}
		if c.from == 0 && !tracing.Enabled() {
			clear(c.mem[from:c.used])
		} else {
			r.takeBack(c, from)
		}
		c.used = 0
		a.chunks[kept], a.chunks[i] = a.chunks[i], a.chunks[kept]
		kept++
	}
	if kept < len(a.chunks) {
		err = a.dropFrom(kept, r.ending)
	}
	a.enter(p.chunk, p.used)
	a.handed = p.handed
	return err
}

func (a *Arena) release() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed.Store(true)
	return a.dropFrom(0, a.owner.Ending)
}
