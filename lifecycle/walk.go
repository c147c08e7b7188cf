package lifecycle

import "github.com/tenure/tenure/internal/goroutine"

// A visit is a copy of what one entry looked like.
type visit struct {
	Handle
	driver    goroutine.ID
	interrupt *interrupter
	shared    *shared
}

// A walk visits entries and all that must close before them: the entries of a
// scope, and the dependents of anything. It holds no lock while it yields, and
// the loop body may add to todo.
type walk struct {
	todo   []Handle
	follow func(*entry) bool // which entries of a scope to visit; nil for all
}

func (w *walk) all(yield func(visit) bool) {
	seen := map[Handle]bool{}
	for len(w.todo) > 0 {
		h := w.todo[len(w.todo)-1]
		w.todo = w.todo[:len(w.todo)-1]
		if seen[h] {
			continue
		}
		seen[h] = true
		if v, ok := w.open(h); ok && !yield(v) {
			return
		}
	}
}

// open describes h, and queues what it needs.
func (w *walk) open(h Handle) (v visit, live bool) {
	e := h.e
	guard := e.lock()
	if !h.live() {
		guard.mu.Unlock()
		return visit{}, false
	}
	v = visit{Handle: h, driver: e.driver}
	if x := e.more; x != nil {
		v.interrupt, v.shared = x.interrupt, x.shared
		for d := x.dependents; d != nil; d = d.older {
			w.todo = append(w.todo, d.dependent)
		}
	}
	guard.mu.Unlock()

	if e.kind == kindScope {
		s := e.asScope()
		s.mu.Lock()
		for in := s.newest; in != nil; in = in.older {
			if w.follow == nil || w.follow(in) {
				w.todo = append(w.todo, in.handle())
			}
		}
		s.mu.Unlock()
	}
	return v, true
}

// needs reports whether other is h, or must close before h.
func (h Handle) needs(other Handle) bool {
	w := walk{todo: []Handle{h}}
	if other.e.kind == kindScope {
		w.follow = (*entry).mayBlock
	}
	for v := range w.all {
		if v.Handle == other {
			return true
		}
	}
	return false
}

// eachResource calls fn, under its owner's lock, for every entry in s and its
// descendants that is not itself a scope.
func (s *Scope) eachResource(fn func(*entry)) {
	for todo := []*Scope{s}; len(todo) > 0; {
		s, todo = todo[len(todo)-1], todo[:len(todo)-1]
		s.mu.Lock()
		for e := s.newest; e != nil; e = e.older {
			if e.kind == kindScope {
				todo = append(todo, e.asScope())
			} else {
				fn(e)
			}
		}
		s.mu.Unlock()
	}
}
