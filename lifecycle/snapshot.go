package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// A Snapshot is a copy of a scope's tree. It encodes to JSON and back with
// encoding/json, and its String method draws it.
type Snapshot struct {
	Version int    `json:"version,omitempty"` // of the JSON format; set at the top only
	Name    string `json:"name"`
	Scope   bool   `json:"scope,omitempty"`   // a scope, rather than a resource
	Closing bool   `json:"closing,omitempty"` // it has begun to close, or has closed
	Shared  bool   `json:"shared,omitempty"`  // it has more than one owner

	Usage   Usage      `json:"usage"` // a resource's cost, or all that a scope holds
	Limit   Usage      `json:"limit,omitzero"`
	Memory  Memory     `json:"memory,omitzero"`   // of the processes that it holds, with their descendants
	Stack   []Frame    `json:"stack,omitempty"`   // of creation, with tracing on
	Entries []Snapshot `json:"entries,omitempty"` // oldest first
}

// Memory is what processes have in RAM, in bytes, as the kernel measures it.
type Memory struct {
	// Private is the pages that only one process has mapped.
	Private int64 `json:"private"`
	// Proportional divides each page among the processes that map it, so that
	// in a sum over processes a shared page counts once.
	Proportional int64 `json:"proportional"`
}

// String returns such as "2 MiB private, 3.5 MiB proportional".
func (m Memory) String() string {
	return units.Bytes(m.Private) + " private, " + units.Bytes(m.Proportional) + " proportional"
}

// Snapshot copies the tree under s. Each scope is copied at one moment, but the
// tree as a whole is not frozen meanwhile.
func (s *Scope) Snapshot() Snapshot {
	in := s.inner()
	if in.missing() {
		return Snapshot{Version: formatVersion}
	}
	guard := in.self.lock()
	top := capture(&in.self)
	guard.mu.Unlock()
	snap, _ := top.expand()
	snap.Version = formatVersion
	return snap
}

// captured is what is copied from an entry under its lock.
type captured struct {
	Snapshot
	scope  *scope
	weight weight
	stack  origin.Stack
	pids   []int
}

func capture(e *entry) captured {
	c := captured{Snapshot: Snapshot{Name: e.name, Closing: e.state >= stateClosing}}
	if e.kind == kindScope {
		c.Scope, c.scope = true, e.asScope()
	} else {
		c.weight = e.weight()
	}
	if e.origin != nil {
		c.stack = e.origin.Stack
	}
	if e.more != nil && e.more.backing != nil {
		c.pids = e.more.backing.PIDs
	}
	return c
}

// expand completes c, and also returns the cost of each shared value in it.
func (c captured) expand() (Snapshot, map[*shared]Usage) {
	snap := c.Snapshot
	snap.Stack = publicFrames(c.stack.Frames())
	if len(c.pids) > 0 {
		m, _ := procfs.TotalMemory(procfs.Tree(c.pids)) // nothing, once they have ended
		snap.Memory = Memory{m.Private, m.Proportional}
	}
	if c.scope == nil {
		snap.Usage = new(tally).count(c.weight)
		if c.weight.shared != nil {
			snap.Shared = c.weight.shared.owners.Load() > 1
			return snap, map[*shared]Usage{c.weight.shared: snap.Usage}
		}
		return snap, nil
	}

	s := c.scope
	var entries []captured
	s.mu.Lock()
	snap.Closing = s.sealed
	if s.budget != nil && s.budget.scope == s {
		snap.Limit = s.budget.max
	}
	for e := s.newest; e != nil; e = e.older {
		entries = append(entries, capture(e))
	}
	s.mu.Unlock()

	var counted map[*shared]Usage
	for _, e := range slices.Backward(entries) {
		inner, sharing := e.expand()
		snap.Entries = append(snap.Entries, inner)
		snap.Usage.add(inner.Usage, 1)
		snap.Memory.Private += inner.Memory.Private
		snap.Memory.Proportional += inner.Memory.Proportional
		if len(sharing) > len(counted) { // Merging the smaller keeps a deep tree cheap.
			counted, sharing = sharing, counted
		}
		for sh, cost := range sharing {
			if _, twice := counted[sh]; twice {
				snap.Usage.add(cost, -1)
			}
			counted[sh] = cost
		}
	}
	return snap, counted
}

// String draws the tree, one line for each entry. A run of resources that are
// alike takes one line, with a count.
func (s Snapshot) String() string {
	var b strings.Builder
	s.draw(&b, 0, 1)
	return strings.TrimSuffix(b.String(), "\n")
}

func (s Snapshot) draw(b *strings.Builder, depth, count int) {
	b.WriteString(strings.Repeat("  ", depth) + s.Name)
	u := s.Usage
	if s.Scope {
		b.WriteString("/")
	} else if u.Resources == 1 {
		u.Resources = 0
	}
	if count > 1 {
		b.WriteString(" ×" + units.Number(int64(count)))
	}
	if u != (Usage{}) {
		b.WriteString(": " + u.String())
		if count > 1 {
			b.WriteString(" each")
		}
	}
	if s.Memory != (Memory{}) {
		fmt.Fprintf(b, " (%s)", s.Memory)
	}
	if s.Limit != (Usage{}) {
		fmt.Fprintf(b, " (limit: %s)", s.Limit)
	}
	if s.Shared {
		b.WriteString(" (shared)")
	}
	if s.Closing {
		b.WriteString(" (closing)")
	}
	b.WriteString("\n")
	for rest := s.Entries; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[0].alike(rest[n]) {
			n++
		}
		rest[0].draw(b, depth+1, n)
		rest = rest[n:]
	}
}

func (s Snapshot) alike(t Snapshot) bool {
	return !s.Scope && !t.Scope && s.Name == t.Name && s.Usage == t.Usage && s.Memory == t.Memory &&
		s.Shared == t.Shared && s.Closing == t.Closing
}
