package lifecycle

import (
	"errors"
	"fmt"

	"github.com/tenure/tenure/internal/units"
)

// Usage is an amount of resources: what a scope holds, what one resource costs,
// or a limit.
type Usage struct {
	Resources int   `json:"resources,omitempty"` // entries other than scopes
	FDs       int   `json:"fds,omitempty"`       // file descriptors
	Mappings  int   `json:"mappings,omitempty"`
	Processes int   `json:"processes,omitempty"`
	Bytes     int64 `json:"bytes,omitempty"`      // memory
	FileBytes int64 `json:"file_bytes,omitempty"` // mapped files
}

var errScopeCost = errors.New("a scope weighs what its entries do; set the cost of an entry")

// String lists the fields that are not zero, such as "2 resources, 8 MiB", or
// is "nothing".
func (u Usage) String() string { return units.Usage(u).String() }

func (u Usage) amounts() units.Amounts { return units.Usage(u).Amounts() }

// add adds v to u, sign times. A field stops at its largest value.
func (u *Usage) add(v Usage, sign int) { *u = Usage(units.Usage(*u).Plus(units.Usage(v), sign)) }

// minus returns the change from v to u.
func (u Usage) minus(v Usage) units.Amounts {
	change := u.amounts()
	for f, n := range v.amounts() {
		change[f] -= n
	}
	return change
}

func (u Usage) atLeastOne() Usage {
	u.Resources = max(u.Resources, 1)
	return u
}

func (u Usage) validate() error {
	for f, n := range u.amounts() {
		if n < 0 {
			return fmt.Errorf("the cost has %s = %d; give what the resource holds, which is zero or more", units.Field(f).Name(), n)
		}
	}
	return nil
}

// A weight is what one entry adds to a sum: its own cost, or a shared one.
type weight struct {
	cost   Usage
	shared *shared
}

// weight returns the weight of e, which is locked and is not a scope.
func (e *entry) weight() weight { return e.more.weight() }

// weight returns the weight of the entry whose extras are x, which may be nil.
func (x *extras) weight() weight {
	if x == nil {
		return weight{cost: Usage{Resources: 1}}
	}
	return weight{x.cost.atLeastOne(), x.shared}
}

// A tally counts each shared value once.
type tally struct{ seen map[*shared]bool }

// count returns what w adds to the sum so far.
func (t *tally) count(w weight) Usage {
	if w.shared == nil {
		return w.cost
	}
	if t.seen[w.shared] {
		return Usage{}
	}
	if t.seen == nil {
		t.seen = map[*shared]bool{}
	}
	t.seen[w.shared] = true
	budgets.Lock()
	defer budgets.Unlock()
	return w.shared.cost
}

// Usage returns what s and its descendants hold. A shared resource counts once,
// and an empty scope gives the zero Usage. It takes time in proportion to the
// number of entries. A sum that is too large for its field stops at the largest value.
func (s *Scope) Usage() (sum Usage) {
	var t tally
	for e := range s.inner().resources {
		sum.add(t.count(e.weight()), 1)
	}
	return sum
}
