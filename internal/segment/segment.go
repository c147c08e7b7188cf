// Package segment is the untyped memory under shared arrays.
package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/internal/wait"
)

// A Segment is a file that is mapped shared from its start: anonymous memory, a named
// segment or a file on disk. Whichever step of making it fails, Release undoes
// those before.
type Segment struct {
	FD       int // -1 if there is none
	Mem      []byte
	Writable bool

	// Owner says whose Mem was, once it has been released.
	Owner quarantine.Owner
	// Region is set if the pages of Mem have one tenant after another.
	Region *quarantine.Region

	// Releasing is set when Release begins.
	Releasing wait.Event

	mu      sync.Mutex
	holders map[Holder]bool
}

// A Holder is another process that has a Segment mapped.
type Holder interface {
	// Drop asks the process to unmap a Segment, and does not block. The event is
	// sure to be set, because a process that does not answer is killed.
	Drop(*Segment) (dropped *wait.Event)

	// CancelCalls cancels the calls that have been given a Block, and does not block.
	CancelCalls(*Block)
}

// SetHolder says whether Release must make h drop g.
func (g *Segment) SetHolder(h Holder, holds bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !holds {
		delete(g.holders, h)
	} else if g.holders == nil {
		g.holders = map[Holder]bool{h: true}
	} else {
		g.holders[h] = true
	}
}

// New returns a Segment with no file yet.
func New() *Segment { return &Segment{FD: -1, Writable: true} }

// CreateAnonymous gives g shared memory of a size that nobody can change, and maps it.
func (g *Segment) CreateAnonymous(name string, size int, sparse bool) error {
	if err := g.newMemory(name, size, sparse); err != nil {
		return err
	}
	return g.Map(size)
}

// CreateUncommitted is CreateAnonymous for a caller that calls Commit on each part before it is used.
func (g *Segment) CreateUncommitted(name string, size int) error {
	if err := g.newUncommittedMemory(name, size); err != nil {
		return err
	}
	return g.Map(size)
}

// CreateUnreserved is CreateAnonymous for a caller that is about to call vm.ReserveHuge on all of it.
// It needs sys.HasHugePages.
func (g *Segment) CreateUnreserved(name string, size int) (err error) {
	if err := vm.CheckMemory(int64(size)); err != nil {
		return err
	}
	if err := g.newUncommittedMemory(name, size); err != nil {
		return err
	}
	g.Mem, err = sys.MapAligned(g.FD, size)
	return err
}

// Open gives g the descriptor of a file that can be mapped, and returns its size.
func (g *Segment) Open(path string) (size int64, err error) {
	if g.FD, err = sys.Open(path, AccessFlag(g.Writable), 0); err != nil {
		return 0, g.explainRefusal(err)
	}
	st, err := vm.Mappable(g.FD)
	return st.Size, err
}

func (g *Segment) explainRefusal(err error) error {
	if g.Writable && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		return fmt.Errorf("%w; to only read it, give the ReadOnly option", err)
	}
	return err
}

// AccessFlag returns the flag with which to open a file.
func AccessFlag(writable bool) int {
	if writable {
		return os.O_RDWR
	}
	return os.O_RDONLY
}

// Map maps the first size bytes of g.FD.
func (g *Segment) Map(size int) (err error) {
	access := sys.Read
	if g.Writable {
		access = sys.ReadWrite
	}
	g.Mem, err = vm.Map(g.FD, 0, size, access, sys.Shared)
	return vm.Explain(err)
}

// Release unmaps g, here and in its holders, and closes its descriptor. Once g has
// been lent, only an entry's release may call it, and must return the result as it
// is: that may be a [wait.OffThread].
func (g *Segment) Release() error { return g.ReleaseAfter(nil) }

// ReleaseAfter is Release for a caller that has an earlier error to return too.
func (g *Segment) ReleaseAfter(earlier error) error {
	g.Releasing.Set()
	g.mu.Lock()
	holders := g.holders
	g.holders = nil
	g.mu.Unlock()
	if len(holders) == 0 {
		return multierr.Append(earlier, g.unmap())
	}
	// All are asked first, so that those which have stalled use up their time together.
	drops := make([]*wait.Event, 0, len(holders))
	for h := range holders {
		drops = append(drops, h.Drop(g))
	}
	return wait.OffThread(func() error {
		for _, dropped := range drops {
			dropped.Wait()
		}
		return multierr.Append(earlier, g.unmap())
	})
}

func (g *Segment) unmap() (err error) {
	if g.Region != nil {
		err = g.Region.Retire(g.Owner.Ending())
	} else {
		err = quarantine.Retire(g.Mem, g.Owner.Ending())
	}
	if g.FD >= 0 {
		err = multierr.Append(err, sys.Close(g.FD))
	}
	return err
}

// Backing can be assigned to a lifecycle.Backing, whose package lies above this one.
type Backing = struct {
	FDs    []int
	Memory []byte
	PIDs   []int
}

// Backing describes g to the leak checker.
func (g *Segment) Backing() Backing {
	if g.FD < 0 {
		return Backing{Memory: g.Mem}
	}
	return Backing{FDs: []int{g.FD}, Memory: g.Mem}
}

// A Block is the part of a Segment that holds one array.
type Block struct {
	Ref     any // is the *lifecycle.Ref[*Block] that guards it
	Segment *Segment
	Offset  int
	Mem     []byte // may be a view of those bytes, outside the Segment's own Mem
	Closed  atomic.Bool

	// Lent says that the block's entry calls Recall at the deadline of a Shutdown.
	Lent atomic.Bool
	// Recalled says that it has.
	Recalled atomic.Bool
}

// Recall cancels the calls that have been given b, in every process.
func (b *Block) Recall() {
	b.Recalled.Store(true)
	g := b.Segment
	g.mu.Lock()
	holders := slices.Collect(maps.Keys(g.holders))
	g.mu.Unlock()
	for _, h := range holders {
		h.CancelCalls(b)
	}
}

// Package shm fills these in, so that package worker can pass an array of any
// type by reference.
var (
	// Inspect returns the memory and shape of a *shm.Array, and false for any
	// other value. The Block of a nil array is nil.
	Inspect func(array any) (b *Block, shape []int, ok bool)

	// Overlay makes a zero *shm.Array a view of part of g, owned by a
	// *lifecycle.Scope. Closing it leaves g alone.
	Overlay func(array, scope any, g *Segment, offset int, shape []int) error
)
