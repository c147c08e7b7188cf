package wait

import (
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
)

// A Task is one line of work: a goroutine, or one call on a Thread. A thread that
// waits runs further calls, so its goroutine alone would not tell them apart. Two
// tasks that are under way at once differ, and none is zero.
type Task uintptr

// Self returns the caller's Task.
func Self() Task {
	id := goroutine.Current()
	if t := threadOf(id); t != nil && t.running != nil {
		return t.running.task()
	}
	return Task(id)
}

// A Job says that some tasks are blocked until another has done something for them.
type Job struct {
	Worker Task
	bosses [2]Task
	isFirm bool // says that the first boss cannot give up on it

	askedAt origin.Stack // is that of the first boss, where it is known
}

// jobs holds each Job under its Worker.
var jobs struct {
	sync.Mutex
	byWorker map[Task]*Job
	count    atomic.Int32 // is the length of byWorker, so that a traced Close need not lock to find none
}

// ActFor records that boss is blocked until the calling goroutine, which is new,
// calls End.
func ActFor(boss Task) *Job { return actFor(boss, 0) }

func actFor(boss Task, askedAt origin.Stack) *Job {
	return (&Job{Worker: Self(), bosses: [2]Task{boss}, askedAt: askedAt}).begin()
}

// ActFirmlyFor is ActFor for a boss that has no way out of its wait.
func ActFirmlyFor(boss Task) *Job {
	return (&Job{Worker: Self(), bosses: [2]Task{boss}, isFirm: true}).begin()
}

func (j *Job) begin() *Job {
	jobs.Lock()
	defer jobs.Unlock()
	if jobs.byWorker == nil {
		jobs.byWorker = map[Task]*Job{}
	}
	jobs.byWorker[j.Worker] = j
	jobs.count.Store(int32(len(jobs.byWorker)))
	return j
}

// End says that the boss is no longer blocked, because the work is done or the boss
// has given up. It may be called more than once, from any goroutine.
func (j *Job) End() {
	jobs.Lock()
	defer jobs.Unlock()
	if jobs.byWorker[j.Worker] == j {
		delete(jobs.byWorker, j.Worker)
		jobs.count.Store(int32(len(jobs.byWorker)))
	}
}

// Boss returns the task that is waiting for t with no way out, as for a call on a Thread, or zero.
func (t Task) Boss() Task {
	if jobs.count.Load() == 0 {
		return 0
	}
	jobs.Lock()
	defer jobs.Unlock()
	if j := jobs.byWorker[t]; j != nil && j.isFirm {
		return j.bosses[0]
	}
	return 0
}

// Caller returns the stack to name for what the caller does, or zero unless tracing is on.
func Caller() origin.Stack {
	if !tracing.Enabled() {
		return 0
	}
	return Blame(origin.Here())
}

// Blame returns the stack to name in place of the caller's own. They differ where the library
// does a user's work on another goroutine, whose stack has no line of the user's.
func Blame(own origin.Stack) origin.Stack {
	if own == 0 || jobs.count.Load() == 0 {
		return own
	}
	self := Self()
	jobs.Lock()
	j := jobs.byWorker[self]
	jobs.Unlock()
	if j == nil || j.askedAt == 0 || own.HasUsersLine() {
		return own
	}
	return j.askedAt
}

// HeldUpBy yields t and then, nearest first, every task that cannot go on while t
// is blocked.
func (t Task) HeldUpBy(yield func(Task) bool) {
	var seen map[Task]bool
	for queue := []Task{t}; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
		jobs.Lock()
		j := jobs.byWorker[queue[0]]
		jobs.Unlock()
		if j == nil {
			continue
		}
		if seen == nil {
			seen = map[Task]bool{0: true}
		}
		for _, boss := range j.bosses {
			if !seen[boss] {
				seen[boss], queue = true, append(queue, boss)
			}
		}
	}
}

// HoldsUp reports whether other is t, or cannot go on while t is blocked.
func (t Task) HoldsUp(other Task) bool {
	for held := range t.HeldUpBy {
		if held == other {
			return true
		}
	}
	return false
}
