package lifecycle

import (
	"syscall"

	"github.com/tenure/tenure/internal/kernel"
	"github.com/tenure/tenure/internal/sys"
)

// lookAtScopes is the scope layer. A scope that was left open is reported with
// what it holds, and its entries are not reported again.
func (c *Check) lookAtScopes(f *findings, live []*origin) {
	blames := func(o *origin) bool { return o.serial > c.since }
	if c.test != nil {
		blames = c.test.blames(live, c.since)
	}
	// covered says, of each scope seen so far, whether it or an ancestor is
	// accounted for as a whole.
	covered := map[*Scope]bool{}
	for _, o := range live {
		if o.judged.Load() || !blames(o) {
			continue
		}
		f.origins = append(f.origins, o)
		if e := o.handle.e; e.kind == kindScope && e.asScope().flags&flagPermanent == 0 {
			covered[e.asScope()] = true
		}
	}

	stacks := symbolizer{}
	for _, o := range f.origins {
		e := o.handle.e
		if e.kind == kindScope && e.asScope().flags&flagPermanent != 0 || isCovered(covered, e.parent()) {
			continue
		}
		guard := e.lock()
		if !o.handle.live() {
			guard.mu.Unlock()
			continue
		}
		path, w := e.path(), e.weight()
		guard.mu.Unlock()

		stack := stacks.frames(o.stack)
		switch {
		case matchesTree(c.config.scopes, path) || c.config.ignoresStack(stack):
		case e.kind == kindScope:
			f.addScope(e.asScope(), path, stack)
		default:
			f.add(LeakEntry, path, path, f.tally.count(w), stack)
		}
	}
}

func isCovered(covered map[*Scope]bool, s *Scope) bool {
	var passed []*Scope
	answer := false
	for ; s != nil; s = s.self.parent() {
		if known, ok := covered[s]; ok {
			answer = known
			break
		}
		passed = append(passed, s)
	}
	for _, s := range passed {
		covered[s] = answer
	}
	return answer
}

// ownedBy lists the kernel objects that entries account for.
func ownedBy(live []*origin) kernel.Owned {
	owned := kernel.Owned{FDs: map[int]bool{}, PIDs: map[int]bool{}}
	for _, o := range live {
		b, value := o.handle.contents()
		if conn, ok := value.(syscall.Conn); ok { // an os.File, or one of package net's
			if raw, err := conn.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { owned.FDs[int(fd)] = true }) // fails if it is closed
			}
		}
		if b == nil {
			continue
		}
		for _, fd := range b.fds {
			owned.FDs[fd] = true
		}
		for _, pid := range b.pids {
			owned.PIDs[pid] = true
		}
		if page := uintptr(sys.PageSize) - 1; b.end > b.start {
			owned.Memory = append(owned.Memory, kernel.Range{Start: b.start &^ page, End: (b.end + page) &^ page})
		}
	}
	return owned
}

// contents returns what the entry says it holds, and its value if it is open.
func (h Handle) contents() (b *backing, value any) {
	e := h.e
	s := e.lock()
	defer s.mu.Unlock()
	if !h.live() {
		return nil, nil
	}
	if h.open() {
		if value = e.target; e.kind == kindRef {
			value = e.target.(guarded).held()
		}
	}
	if e.more != nil {
		b = e.more.backing
	}
	return b, value
}
