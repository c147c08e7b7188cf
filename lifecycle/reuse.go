package lifecycle

import (
	"math"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Plain entries are reused: within a scope as spares, and between scopes in blocks.
// That is safe because an entry's generation only ever rises, and its owner changes
// only under the lock of the owner before.

const (
	blockSize = 8
	// maxSpare bounds what a scope keeps after a burst of entries.
	maxSpare = 64
	// lastGen is where an entry is retired, well before its generation could wrap.
	lastGen = math.MaxUint32 / 2
)

// A block holds a scope's first plain entries.
type block [blockSize]entry

var blocks sync.Pool

// newEntry returns an unlinked plain entry. s is locked.
func (s *scope) newEntry() (e *entry) {
	switch {
	case s.spare != nil:
		e, s.spare = s.spare, s.spare.older
		s.spares--
	case s.blockUsed < blockSize:
		if s.blockUsed == 0 {
			s.takeBlock()
		}
		e = &s.block[s.blockUsed]
		s.blockUsed++
	default:
		return &entry{owner: unsafe.Pointer(s)}
	}
	e.state = stateOpen
	return e
}

func (s *scope) takeBlock() {
	// Only trying the old owner's lock keeps to the rule against waiting for two.
	if b, ok := blocks.Get().(*block); ok {
		if old := b[0].scope(); old.mu.TryLock() {
			for i := range b {
				atomic.StorePointer(&b[i].owner, unsafe.Pointer(s))
			}
			old.mu.Unlock()
			s.block = b
			return
		}
	}
	s.block = new(block)
	for i := range s.block {
		s.block[i].owner = unsafe.Pointer(s)
	}
}

// keepSpare keeps an entry that has ended, if it is worth keeping. s is locked.
func (s *scope) keepSpare(e *entry) {
	if e.gen >= lastGen {
		s.blockUnfit = true
	} else if !s.sealed && !e.moved && s.spares < maxSpare {
		e.older, s.spare = s.spare, e
		s.spares++
	}
}

// returnBlock passes on the block of s, which is locked, sealed and empty.
func (s *scope) returnBlock() {
	if s.block != nil && !s.blockUnfit {
		blocks.Put(s.block)
	}
	s.block, s.spare = nil, nil
}
