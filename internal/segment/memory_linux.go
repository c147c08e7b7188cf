//go:build !tenure_posix

package segment

import (
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
)

func (g *Segment) newMemory(name string, size int, sparse bool) (err error) {
	const maxName = 200 // the kernel's is 249
	if g.FD, err = sys.Memfd("tenure:" + name[:min(len(name), maxName)]); err != nil {
		return err
	}
	if err := vm.Extend(g.FD, 0, int64(size), sparse); err != nil {
		return err
	}
	return sys.SealSize(g.FD)
}

func (g *Segment) newUncommittedMemory(name string, size int) error {
	return g.newMemory(name, size, true)
}

// Commit reserves the pages of a range. It reports whether the range may be used, and may hold memory.
// That is so even on error here, since some of the pages may have been given, and a touch gives the rest.
func (g *Segment) Commit(offset, size int) (backed bool, err error) {
	return true, vm.AllocateMemory(g.FD, int64(offset), int64(offset+size))
}
