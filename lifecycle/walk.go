package lifecycle

import (
	"math"

	"github.com/tenure/tenure/internal/wait"
)

// A visit is a copy of what one entry looked like. That of an entry which has
// ended is zero.
type visit struct {
	Handle
	state         state
	claimedBy     wait.Task
	hasDependents bool
	madeOutside   bool
	interrupt     *interrupter
	onDeadline    func()
	shared        *shared
	blocker       Handle
}

func (h Handle) visit() (v visit) {
	h.ifLive(func(e *entry) {
		v = visit{Handle: h, state: e.state, claimedBy: e.claimedBy, hasDependents: e.hasDependents(), madeOutside: e.madeOutside}
		if x := e.more; x != nil {
			v.interrupt, v.onDeadline, v.shared, v.blocker = x.interrupt, x.onDeadline, x.shared, x.blocker
		}
	})
	return v
}

// A walk visits entries and all that must close before them: the entries of a
// scope, and the dependents of anything. It holds no lock between visits, and its
// caller may add to todo.
type walk struct {
	todo   []Handle
	follow func(*entry) bool // says which entries of a scope to visit; nil means all
	upward bool              // visits what must close after them instead

	// With a limit, the walk is cut short once it has looked at that many neighbours.
	limit, looked int
}

// visits yields each live entry once. It looks at the neighbours of an entry only after that
// has been yielded, so a walk that stops at a large scope does not pay for them.
func (w *walk) visits(yield func(visit) bool) {
	seen := map[Handle]bool{}
	for len(w.todo) > 0 && !w.cutShort() {
		h := w.todo[len(w.todo)-1]
		w.todo = w.todo[:len(w.todo)-1]
		if seen[h] {
			continue
		}
		seen[h] = true
		if v := h.visit(); v.entry() != nil && !yield(v) {
			return
		}
		w.queueNeighbours(h)
	}
}

func (w *walk) cutShort() bool { return w.limit > 0 && w.looked >= w.limit }

// look counts a neighbour, queues it if it is wanted, and reports whether to go on.
func (w *walk) look(h Handle, wanted bool) bool {
	w.looked++
	if wanted {
		w.todo = append(w.todo, h)
	}
	return !w.cutShort()
}

func (w *walk) queueNeighbours(h Handle) {
	if w.upward {
		h.ifLive(w.queueAbove)
	} else if h.ifLive(w.queueDependents) && h.entry().kind == kindScope {
		s := h.entry().asScope()
		s.mu.Lock()
		for in := s.newest; in != nil && w.look(in.handle(), w.follow == nil || w.follow(in)); {
			in = in.older
		}
		s.mu.Unlock()
	}
}

func (w *walk) queueDependents(e *entry) {
	if e.more != nil {
		for d := e.more.dependents; d != nil && w.look(d.dependent, true); {
			d = d.older
		}
	}
}

// queueAbove queues the owner and the dependencies of e, which is locked.
func (w *walk) queueAbove(e *entry) {
	if parent := e.parent(); parent != nil {
		w.look(parent.Handle(), true)
	}
	if e.more != nil {
		for _, d := range e.more.needs {
			if !w.look(d.target(), !d.isCut.Load()) {
				return
			}
		}
	}
}

// needs reports whether other is h, or must close before h. It searches from both
// ends in turn, each time twice as far, and so costs what the shorter search does.
func (h Handle) needs(other Handle) bool {
	for limit := 8; ; limit *= 2 {
		for _, way := range [...]struct {
			from, to Handle
			upward   bool
		}{{h, other, false}, {other, h, true}} {
			w := walk{todo: []Handle{way.from}, upward: way.upward, limit: limit}
			for v := range w.visits {
				if v.Handle == way.to {
					return true
				}
			}
			if !w.cutShort() {
				return false
			}
		}
	}
}

// resources yields, under its owner's lock, every entry in s and its descendants that
// is not itself a scope.
func (s *scope) resources(yield func(*entry) bool) { s.newestResources(math.MaxInt, yield) }

// newestResources is resources, but looks only at so many entries of each scope.
func (s *scope) newestResources(most int, yield func(*entry) bool) {
	for todo := []*scope{s}; len(todo) > 0; {
		s, todo = todo[len(todo)-1], todo[:len(todo)-1]
		s.mu.Lock()
		for e, n := s.newest, 0; e != nil && n < most; e, n = e.older, n+1 {
			if e.kind == kindScope {
				todo = append(todo, e.asScope())
			} else if !yield(e) {
				s.mu.Unlock()
				return
			}
		}
		s.mu.Unlock()
	}
}
