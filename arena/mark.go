package arena

import "errors"

// A Mark is a point in an arena's allocations, to which it can be rewound. No
// arena accepts the zero Mark.
type Mark struct {
	arena  *Arena
	depth  int
	serial uint64
}

// A position is how far an arena had come. The zero position is its start, and
// only there is used zero.
type position struct {
	chunk, used int
	handed      int64
	serial      uint64
}

// Mark returns the present point. It stays good until [Arena.Reset], or until
// [Arena.Rewind] goes to an earlier one.
func (a *Arena) Mark() Mark {
	if a.unmade() {
		return Mark{}
	}
	if n := len(a.marks); n == 0 || a.marks[n-1].handed != a.handed {
		a.serial++
		a.marks = append(a.marks, position{max(a.current, 0), int(a.used), a.handed, a.serial})
	}
	depth := len(a.marks) - 1
	return Mark{a, depth, a.marks[depth].serial}
}

// Rewind takes back the memory allocated since m, for the scratch space of one
// step. Unlike Reset, it leaves [Arena.Scope] alone. A mark that is no longer
// good is an error, and changes nothing.
func (a *Arena) Rewind(m Mark) error {
	if a.unmade() {
		return errUnmade("rewind")
	}
	if m.arena != a || m.depth >= len(a.marks) || a.marks[m.depth].serial != m.serial {
		return a.fail("rewind", errors.New("the mark is from another arena, or was passed by a Reset or Rewind; take a new one"))
	}
	a.marks = a.marks[:m.depth+1]
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fail("rewind", a.retreatTo(a.marks[m.depth], "rewound"))
}
