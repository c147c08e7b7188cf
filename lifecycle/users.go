package lifecycle

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/wait"
)

// While tracing, each Use and each loan is listed with its stack for as long as it lasts. A loan
// may be passed to another goroutine, so only a Use says anything about its task.
var uses, loans userTable

// A userTable is divided by task, so that the users of one Ref share no lock.
type userTable [shards]userShard

// A userShard reuses its slots, so that a Use still allocates nothing.
type userShard struct {
	mu    sync.Mutex
	slots []user
	free  []int
	count atomic.Int32 // is that of the users, so that a Close need not lock to find none
	_     [64]byte     // This keeps shards off each other's cache lines.
}

type user struct {
	of     Handle // is zero in a free slot
	task   wait.Task
	stack  origin.Stack
	serial uint32 // advances when the user leaves, which outdates the copies of its pass
}

// A pass is a user's right to leave a gate once.
type pass struct {
	gate   *gate
	shard  *userShard // is nil with tracing off
	slot   int32
	serial uint32
}

func (t *userTable) of(task wait.Task) *userShard { return &t[shardOf(uintptr(task))] }

const shards = 64

// shardOf spreads addresses over the shards, by Fibonacci hashing.
func shardOf(address uintptr) int { return int(uint64(address) * 0x9e3779b97f4a7c15 >> 58) }

// holds returns the entry whose release the user holds off.
func (u user) holds() Handle {
	if e := u.of.entry(); e.kind == kindRef {
		return e.gate().current().lifelong()
	}
	return u.of
}

// add lists the caller as a user of h. The gate is the one that it has entered, if h has one.
func (t *userTable) add(h Handle, g *gate) pass {
	task, stack := wait.Self(), origin.Here()
	s := t.of(task)
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := len(s.slots)
	if last := len(s.free) - 1; last >= 0 {
		slot, s.free = s.free[last], s.free[:last]
	} else {
		s.slots = append(s.slots, user{})
	}
	u := &s.slots[slot]
	u.of, u.task, u.stack = h, task, stack
	s.count.Add(1)
	return pass{g, s, int32(slot), u.serial}
}

func (p pass) leave() {
	if p.shard == nil || p.shard.remove(p) {
		p.gate.leave()
	}
}

// remove reports false if a copy of p has already left.
func (s *userShard) remove(p pass) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots[p.slot].serial != p.serial {
		return false
	}
	s.slots[p.slot], s.free = user{serial: p.serial + 1}, append(s.free, int(p.slot))
	s.count.Add(-1)
	return true
}

// appendUsers appends those that pass a test.
func (s *userShard) appendUsers(list []user, wanted func(user) bool) []user {
	if s.count.Load() == 0 {
		return list
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.slots {
		if u.of.at != nil && wanted(u) {
			list = append(list, u)
		}
	}
	return list
}

// stacksHolding returns the distinct stacks of those who hold off the release of an entry.
func (t *userTable) stacksHolding(h Handle) (stacks []origin.Stack) {
	for i := range t {
		for _, u := range t[i].appendUsers(nil, func(u user) bool { return u.holds() == h }) {
			stacks = append(stacks, u.stack)
		}
	}
	slices.Sort(stacks)
	return slices.Compact(stacks)
}

// useAround returns a Use that task is inside, and that must end before h can close.
func useAround(task wait.Task, h Handle) (user, bool) {
	for ; task != 0; task = task.Boss() {
		for _, u := range uses.of(task).appendUsers(nil, func(u user) bool { return u.task == task }) {
			if h.needs(u.holds()) {
				return u, true
			}
		}
	}
	return user{}, false
}
