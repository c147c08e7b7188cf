package lifecycle

import (
	"sync"

	"github.com/tenure/tenure/internal/wait"
)

// A closerGroup is the closers of one Unordered scope, one for each entry. They
// work for the closer that has claimed the scope, their boss.
type closerGroup struct {
	boss    wait.Task
	claimed stack        // is the boss's, which stands still meanwhile
	outer   *closerGroup // is the boss's own, if it has one
	done    wait.Event

	mu        sync.Mutex
	running   int
	postponed []Handle
	blocker   Handle // is what one of them could not wait for
}

// closeTogether closes all entries of s at once. It unlocks s.
func (c *closer) closeTogether(s *scope) {
	var entries []Handle
	for e := s.newest; e != nil; e = e.older {
		entries = append(entries, e.handle())
	}
	s.mu.Unlock()
	if c.leaveThread() {
		return
	}

	g := &closerGroup{boss: c.self, claimed: c.stack, outer: c.group, running: len(entries)}
	for _, h := range entries {
		go g.close(closer{by: c.by, cause: c.cause, out: c.outcome(), group: g, next: h})
	}
	c.await(&g.done)
	c.postponed = append(c.postponed, g.postponed...)
	if g.blocker.entry() != nil {
		c.abandon(g.blocker)
	}
}

// close has c close one entry. If another claims it meanwhile, the boss looks again.
func (g *closerGroup) close(c closer) {
	job := wait.ActFirmlyFor(g.boss)
	c.self = job.Worker
	defer func() {
		job.End()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.postponed = append(g.postponed, c.postponed...)
		g.running--
		if g.running == 0 {
			g.done.Set()
		}
	}()
	c.persist()
}

// includes reports whether task works for the group's boss.
func (g *closerGroup) includes(task wait.Task) bool { return task != g.boss && task.HoldsUp(g.boss) }

func (g *closerGroup) noteBlocker(blocker Handle) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.blocker = blocker
}
