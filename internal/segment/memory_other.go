//go:build !linux || tenure_posix

package segment

import (
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/vm"
)

// admit refuses memory that the machine does not have, unless it is sparse.
func admit(size int, sparse bool) error {
	if sparse {
		return nil
	}
	return vm.CheckMemory(int64(size))
}

func (g *Segment) newMemory(_ string, size int, sparse bool) (err error) {
	if err := admit(size, sparse); err != nil {
		return err
	}
	g.FD, err = sys.NewMemory(size)
	return err
}

func (g *Segment) newUncommittedMemory(_ string, size int) (err error) {
	g.FD, err = sys.NewUncommittedMemory(size)
	return err
}

// Commit reserves the pages of a range. It reports whether the range may be used, and may hold memory.
func (g *Segment) Commit(offset, size int) (backed bool, err error) {
	err = sys.Commit(g.Mem[offset:][:size])
	return err == nil, err
}
