package lifecycle

import (
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/goroutine"
)

// A Close must not wait for itself. It would if its entry needs, however
// indirectly, an entry that the calling goroutine is in the middle of. This
// file finds such an entry, the blocker, and hands the job to whoever drives it.
//
// Two things carry a need from one goroutine to another, and both are written
// down here, off the fast path: a goroutine that waits for an entry, and one
// that works for a blocked other (a scope's thread, or a helper of Unordered or
// Shutdown).
var waits = struct {
	sync.Mutex
	jobs    map[goroutine.ID][]*job  // by who does them
	waiting map[goroutine.ID][]*wait // by everyone whom the wait holds up
}{jobs: map[goroutine.ID][]*job{}, waiting: map[goroutine.ID][]*wait{}}

type wait struct {
	on Handle
	us []goroutine.ID // whom it holds up
}

// A job says that boss is blocked until worker has done something for it.
type job struct{ worker, boss goroutine.ID }

func actFor(boss goroutine.ID) *job {
	j := &job{goroutine.Current(), boss}
	waits.Lock()
	defer waits.Unlock()
	waits.jobs[j.worker] = append(waits.jobs[j.worker], j)
	return j
}

// end may be called more than once.
func (j *job) end() {
	waits.Lock()
	defer waits.Unlock()
	removeFrom(waits.jobs, j.worker, j)
}

// desert ends a job that is not done: the boss no longer waits with the worker.
func (j *job) desert() {
	waits.Lock()
	defer waits.Unlock()
	removeFrom(waits.jobs, j.worker, j)
	for _, id := range heldUpBy(j.boss) {
		for _, w := range slices.Clone(waits.waiting[id]) {
			if slices.Contains(w.us, j.worker) {
				removeFrom(waits.waiting, id, w)
			}
		}
	}
}

func removeFrom[K, V comparable](m map[K][]V, id K, v V) {
	if rest := slices.DeleteFunc(m[id], func(w V) bool { return w == v }); len(rest) > 0 {
		m[id] = rest
	} else {
		delete(m, id)
	}
}

// heldUpBy returns id and every goroutine that cannot go on while id is
// blocked. waits is locked.
func heldUpBy(id goroutine.ID) []goroutine.ID {
	ids := []goroutine.ID{id}
	for i := 0; i < len(ids); i++ {
		for _, j := range waits.jobs[ids[i]] {
			if !slices.Contains(ids, j.boss) {
				ids = append(ids, j.boss)
			}
		}
	}
	return ids
}

// wait blocks until settled is closed, unless h needs a blocker.
func (c *closer) wait(h Handle, settled <-chan struct{}) (blocker Handle, stuck bool) {
	// The wait is published before the search, so that of two goroutines that
	// close a cycle at the same moment, at least one sees it.
	waits.Lock()
	w := &wait{h, heldUpBy(c.self)}
	for _, id := range w.us {
		waits.waiting[id] = append(waits.waiting[id], w)
	}
	waits.Unlock()
	defer func() {
		waits.Lock()
		defer waits.Unlock()
		for _, id := range w.us {
			removeFrom(waits.waiting, id, w)
		}
	}()
	if blocker, stuck = c.findBlocker(h); !stuck {
		await(settled)
	}
	return blocker, stuck
}

// findBlocker looks for an entry that h needs, and that cannot end before this
// call of Close returns.
func (c *closer) findBlocker(h Handle) (blocker Handle, found bool) {
	held, self := c.held(), c.self
	w := walk{todo: []Handle{h}, follow: (*entry).mayBlock}
	for v := range w.all {
		if v.driver == 0 || slices.Contains(held, v.e) {
			continue
		}
		waits.Lock()
		found = slices.Contains(heldUpBy(self), v.driver)
		for _, awaited := range waits.waiting[v.driver] {
			w.todo = append(w.todo, awaited.on)
		}
		waits.Unlock()
		if found {
			return v.Handle, true
		}
	}
	return Handle{}, false
}

// mayBlock reports whether e, which is locked, is or may lead to a blocker.
func (e *entry) mayBlock() bool {
	return e.driver != 0 || e.kind == kindScope || e.hasDependents()
}

// entangled reports whether any entry of s, which is locked, may block.
func (s *Scope) entangled() bool {
	e := s.newest
	for e != nil && !e.mayBlock() {
		e = e.older
	}
	return e != nil
}

// postpone leaves the closing of h to the driver of blocker. It reports false
// if that driver has let go meanwhile.
func (c *closer) postpone(h, blocker Handle) bool {
	if t := currentThread(); t != nil && t.running != nil {
		t.running.unfinished = append(t.running.unfinished, h)
	}
	s := h.e.lock()
	idle := h.live() && h.e.driver == 0
	if idle {
		h.e.state = stateClosing
	}
	s.mu.Unlock()
	if !idle {
		return true // whoever drives it will finish it
	}
	if h.e.kind == kindScope {
		h.e.asScope().seal(c.cause)
	}
	s = blocker.e.lock()
	defer s.mu.Unlock()
	if !blocker.live() || blocker.e.driver == 0 {
		return false
	}
	x := blocker.e.extras()
	x.then = append(x.then, h)
	return true
}

// abandon lets go of the whole stack, which stays closing and in order, because
// going on means waiting for blocker. It takes two releases that each close
// what the other is in.
func (c *closer) abandon(blocker Handle) {
	var bottom Handle
	for c.top != nil {
		s := c.top.lock()
		bottom = c.top.handle()
		if x := c.top.more; x != nil {
			c.then, x.then = append(c.then, x.then...), nil
		}
		c.top.letGo()
		s.mu.Unlock()
		c.pop()
	}
	if c.crew != nil {
		c.crew.mu.Lock()
		defer c.crew.mu.Unlock()
		c.crew.blocker = blocker
	} else if !c.postpone(bottom, blocker) {
		c.then = append(c.then, bottom)
	}
}
