package lifecycle

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/goroutine"
)

// A crew is the closers of one Unordered scope, one for each entry.
type crew struct {
	held []*entry // the stack of the closer that they work for

	mu      sync.Mutex
	left    int
	then    []Handle
	blocker Handle // what one of them could not wait for
	done    chan struct{}
}

// closeTogether closes all entries of s at once. It unlocks s.
func (c *closer) closeTogether(s *Scope) {
	var entries []Handle
	for e := s.newest; e != nil; e = e.older {
		entries = append(entries, e.handle())
	}
	s.mu.Unlock()

	w := &crew{held: c.held(), left: len(entries), done: make(chan struct{})}
	boss, cause, out := c.self, c.cause, c.outcome()
	for _, h := range entries {
		go func() {
			hand := closer{self: goroutine.Current(), cause: cause, out: out, crew: w}
			job := actFor(boss)
			defer func() {
				job.end()
				w.signOff(hand.then)
			}()
			hand.first(h)
			hand.persist()
		}()
	}
	await(w.done)
	c.then = append(c.then, w.then...)
	if w.blocker.e != nil {
		c.abandon(w.blocker)
	}
}

func (w *crew) signOff(then []Handle) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.then = append(w.then, then...)
	if w.left--; w.left == 0 {
		close(w.done)
	}
}

// held returns the entries that this call of Close is driving.
func (c *closer) held() []*entry {
	var held []*entry
	if c.crew != nil {
		held = slices.Clone(c.crew.held)
	}
	held = append(held, c.below...)
	if c.top != nil {
		held = append(held, c.top)
	}
	return held
}
