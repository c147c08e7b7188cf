// Package segment is the untyped memory under shared arrays.
package segment

import (
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
	"github.com/tenure/tenure/lifecycle"
)

// A Segment is a file that is mapped shared from its start: a memfd, a named
// segment or a file on disk. Whichever step of making it fails, Release undoes
// those before.
type Segment struct {
	FD       int // -1 if there is none
	Mem      []byte
	Writable bool
}

// New returns a Segment with no file yet.
func New() *Segment { return &Segment{FD: -1, Writable: true} }

// CreateAnonymous gives g a memfd of a size that nobody can change, and maps it.
func (g *Segment) CreateAnonymous(name string, size int, sparse bool) (err error) {
	const maxName = 200 // the kernel's is 249
	if g.FD, err = sys.Memfd("tenure:" + name[:min(len(name), maxName)]); err != nil {
		return err
	}
	if err := vm.Extend(g.FD, 0, int64(size), sparse); err != nil {
		return err
	}
	if err := sys.SealSize(g.FD); err != nil {
		return err
	}
	return g.Map(size)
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

// Release unmaps g and closes its descriptor.
func (g *Segment) Release() error {
	err := vm.Unmap(g.Mem)
	if g.FD >= 0 {
		err = multierr.Append(err, sys.Close(g.FD))
	}
	return err
}

// Backing describes g to the leak checker.
func (g *Segment) Backing() lifecycle.Backing {
	return lifecycle.Backing{FDs: []int{g.FD}, Memory: g.Mem}
}

// A Block is the part of a Segment that holds one array.
type Block struct {
	Ref     *lifecycle.Ref[*Block]
	Segment *Segment
	Offset  int
	Mem     []byte
	Closed  atomic.Bool
}
