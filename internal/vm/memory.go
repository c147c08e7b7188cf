package vm

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/units"
)

// maxCredit is how much may be taken between two looks at the machine. A look
// reads several files, which would dwarf the cost of a small array.
const maxCredit = 16 << 20

var ledger struct {
	sync.Mutex
	credit    int64
	promises  map[*Promise]struct{} // holds those that may have untouched pages
	untouched int64                 // is the sum of theirs
}

// CheckMemory returns an error that matches ENOMEM if n more bytes would call
// the OOM killer. The kernel itself does not refuse them.
func CheckMemory(n int64) error {
	ledger.Lock()
	defer ledger.Unlock()
	return spend(n)
}

// spend is CheckMemory with the ledger locked.
func spend(n int64) error {
	if n <= ledger.credit {
		ledger.credit -= n
		return nil
	}
	ledger.credit = 0
	available, bound := procfs.AvailableMemory()
	if n > available-ledger.untouched && n <= available {
		for p := range ledger.promises {
			p.recount()
		}
		available, bound = procfs.AvailableMemory() // Pages may have been touched since the first look.
	}
	switch {
	case n > available:
		return fmt.Errorf("%w: %s is more than the %s that %s has available", syscall.ENOMEM, units.Bytes(n), units.Bytes(available), bound)
	case n > available-ledger.untouched:
		return fmt.Errorf("%w: %s is more than is left of the %s that %s has available, since this process has mapped %s that it has yet to touch",
			syscall.ENOMEM, units.Bytes(n), units.Bytes(available), bound, units.Bytes(ledger.untouched))
	}
	ledger.credit = min((available-ledger.untouched-n)/4, maxCredit)
	return nil
}

// A Promise is private memory that has passed the check of CheckMemory. The kernel counts a page
// only once it is touched, so until then later checks in this process count it for themselves.
// The zero Promise is empty.
type Promise struct {
	mem       []byte // is whole pages, and is nil until they are mapped
	untouched int64  // may be too high
}

// Add checks that there is room for n more bytes, and promises them.
func (p *Promise) Add(n int64) error {
	ledger.Lock()
	defer ledger.Unlock()
	err := spend(n)
	if err == nil {
		p.mem = nil // It no longer covers all that is promised.
		p.set(p.untouched + n)
	}
	return err
}

// Place says where all the promised memory now is.
func (p *Promise) Place(mem []byte) {
	ledger.Lock()
	defer ledger.Unlock()
	p.mem = mem
}

// End takes the promise back. It must come before the memory is unmapped.
func (p *Promise) End() {
	ledger.Lock()
	defer ledger.Unlock()
	p.mem = nil
	p.set(0)
}

// recount asks the kernel what has been touched. The ledger is locked.
func (p *Promise) recount() {
	if p.mem != nil {
		p.set(min(p.untouched, sys.Absent(p.mem)))
	}
}

func (p *Promise) set(untouched int64) {
	ledger.untouched += untouched - p.untouched
	if p.untouched = untouched; untouched == 0 {
		delete(ledger.promises, p)
	} else if ledger.promises == nil {
		ledger.promises = map[*Promise]struct{}{p: {}}
	} else {
		ledger.promises[p] = struct{}{}
	}
}

// AllocateMemory reserves a range of a file that lives in memory. It goes step by step, and
// checks before each that the rest still fits, since other processes may be taking the same
// memory: otherwise ranks in one cgroup would all pass at once, and the kernel would kill one.
func AllocateMemory(fd int, from, to int64) error {
	for ; from < to; from += maxCredit {
		if err := CheckMemory(to - from); err != nil {
			return err
		}
		if err := sys.Allocate(fd, from, min(to-from, maxCredit)); err != nil {
			return err
		}
	}
	return nil
}

// ReserveHuge backs part of a mapped file that lives in memory, which is at most one huge page from
// an aligned offset. A huge page costs several times less than the ordinary ones that it stands for.
// The kernel gives one on request even where it gives shared memory none by itself.
func ReserveHuge(fd int, offset int64, part []byte) error {
	if err := AllocateMemory(fd, offset, offset+1); err != nil {
		return err
	}
	if err := CheckMemory(int64(len(part))); err != nil {
		return err
	}
	if len(part) == sys.HugePageSize && sys.Advise(part, sys.Collapse) == nil {
		return nil
	}
	if err := AllocateMemory(fd, offset, offset+int64(len(part))); err != nil {
		return err
	}
	_ = sys.Advise(part, sys.PopulateWrite) // It is cheaper than a fault for each page, where the kernel has it.
	return nil
}
