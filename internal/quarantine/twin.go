package quarantine

import "github.com/tenure/tenure/internal/sys"

// Twin returns private memory to take the place of mem, or nil if there is no room for both. It has
// the same size, and the same offset from a multiple of align, which is a power of two.
//
// It is zeroed, unless it has inherited the pages of mem, which spares a fault for each. It may do
// that only if mem is vacant, which means that nothing in it is needed any more.
func Twin(mem []byte, align int, vacant bool) (twin []byte, inherited bool) {
	slack := max(align-sys.PageSize, 0)
	if slack > sys.MaxSize-len(mem) || !Reserve(len(mem)+slack) {
		return nil, false
	}
	defer Unreserve(len(mem) + slack) // The caller is about to retire mem.
	if vacant && slack == 0 {
		if moved, err := sys.MovePages(mem); err == nil {
			return moved, true
		}
	}
	all, err := sys.MapSpare(-1, 0, len(mem)+slack)
	if err != nil {
		return nil, false
	}
	from := 0
	if slack > 0 {
		from = int((addressOf(mem) - addressOf(all)) & uintptr(align-1))
	}
	to := from + len(mem)
	for _, excess := range [][]byte{all[:from], all[to:]} {
		if len(excess) > 0 {
			sys.UnmapSpare(excess)
		}
	}
	return all[from:to:to], false
}
