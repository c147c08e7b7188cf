package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tenure/tenure/internal/futex"
)

// A barrier is a view of the memory in which a team meets. The owner resets it before each
// call of a TeamFunc, and breaks it as soon as any worker's part has ended, however it did.
type barrier struct {
	*barrierState
	sleepers []futex.Word // holds one for each worker
}

type barrierState struct {
	arrivals atomic.Uint64 // is a multiple of the team's size whenever all have met
	broken   atomic.Uint64 // is zero, or a breakReason with the index of the worker that has left above it
	_        [48]byte
}

// A breakReason is why a team can meet no more.
type breakReason uint8

const (
	intact breakReason = iota
	peerReturned
	peerFailed
	callCancelled
)

// errBarrier tells the owner that a worker's error is only the echo of another's.
var errBarrier = errors.New("the barrier is broken")

func barrierSize(workers int) int {
	return int(unsafe.Sizeof(barrierState{})) + workers*int(unsafe.Sizeof(futex.Word{}))
}

func barrierAt(mem []byte) barrier {
	words := mem[unsafe.Sizeof(barrierState{}):]
	return barrier{
		(*barrierState)(unsafe.Pointer(&mem[0])),
		unsafe.Slice((*futex.Word)(unsafe.Pointer(&words[0])), uintptr(len(words))/unsafe.Sizeof(futex.Word{})),
	}
}

// reset is for the owner, while no worker is inside a call that has the barrier.
func (b barrier) reset() {
	b.arrivals.Store(0)
	b.broken.Store(0)
}

// breakFor ends every wait. The first reason stays.
func (b barrier) breakFor(why breakReason, leaver int) {
	if b.broken.CompareAndSwap(0, uint64(leaver)<<8|uint64(why)) {
		b.wakeAll()
	}
}

func (b barrier) wakeAll() {
	for i := range b.sleepers {
		b.sleepers[i].Wake()
	}
}

// meet waits, as the worker with that index, until all have come to their nth meeting.
// After an error that worker must not call it again, since its arrival would count twice.
func (b barrier) meet(index int, nth uint64) error {
	if err := b.err(); err != nil {
		return err
	}
	all := nth * uint64(len(b.sleepers))
	if b.arrivals.Add(1) == all {
		b.wakeAll()
		return nil
	}
	b.sleepers[index].Await(func() bool { return b.arrivals.Load() >= all || b.broken.Load() != 0 })
	// A peer may have passed this meeting, its last, and returned already.
	if b.arrivals.Load() >= all {
		return nil
	}
	return b.err()
}

// err returns why the team cannot meet, or nil.
func (b barrier) err() error {
	broken := b.broken.Load()
	switch why, leaver := breakReason(broken), broken>>8; {
	case why == peerReturned:
		return fmt.Errorf("%w: worker %d has returned without coming to it; call Barrier equally often in every worker", errBarrier, leaver)
	case why == peerFailed:
		return fmt.Errorf("%w: worker %d has failed", errBarrier, leaver)
	case why != intact:
		return fmt.Errorf("%w: %w", errBarrier, context.Canceled)
	}
	return nil
}
