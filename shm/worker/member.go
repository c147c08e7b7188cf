package worker

import (
	"errors"
	"sync"

	"github.com/tenure/tenure/internal/errs"
)

// A Member is one worker's part in a call of a [TeamFunc]. [Index] says which.
type Member struct {
	index   int
	barrier barrier

	mu       sync.Mutex // is held inside Barrier
	meetings uint64
	err      error // is what Barrier returns from now on
}

func (m *Member) made() bool { return m != nil && m.barrier.barrierState != nil }

// Share returns this worker's part of the indices below n, as from <= i < to. The parts
// follow one another in the workers' order, and differ in length by at most one. Some
// are empty if n is less than the team's size.
func (m *Member) Share(n int) (from, to int) {
	if !m.made() || n <= 0 {
		return 0, 0
	}
	size := len(m.barrier.sleepers)
	start := func(index int) int { return index*(n/size) + min(index, n%size) }
	return start(m.index), start(m.index + 1)
}

// Barrier waits until every worker has called it as often as this one. Each then sees
// what the others wrote to shared arrays before they called it.
//
// It fails, and goes on failing, once that cannot happen: a peer has died, failed or
// returned, or the call has been cancelled. Return its error, and the caller hears
// only of the cause. One goroutine at a time may call it, until the function returns.
func (m *Member) Barrier() error {
	if !m.made() {
		return errs.Unmade("wait at the barrier of", "member", "a call of a worker.TeamFunc")
	}
	if !m.mu.TryLock() {
		return errors.New("another goroutine of this worker is at the barrier; call Barrier from one only")
	}
	defer m.mu.Unlock()
	if m.err == nil {
		m.meetings++
		m.err = m.barrier.meet(m.index, m.meetings)
	}
	return m.err
}

// leave keeps a Member that outlasts its call away from the next call's barrier.
func (m *Member) leave() {
	if !m.mu.TryLock() {
		// A goroutine is still at the barrier, whose memory is lent only for this call.
		m.barrier.breakFor(peerReturned, m.index)
		m.mu.Lock()
	}
	defer m.mu.Unlock()
	m.err = errors.New("the call that this member belongs to has returned; use the Member of the present one")
}
