package lifecycle

import (
	"errors"
	"fmt"
	"strings"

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

var (
	oneResource  = Usage{Resources: 1}
	errScopeCost = errors.New("a scope weighs what its entries do; set the cost of an entry")
)

// A field is an index into Usage.fields.
type field int

const (
	fieldResources field = iota
	fieldFDs
	fieldMappings
	fieldProcesses
	fieldBytes
	fieldFileBytes
	fieldCount
)

var fieldNames = [fieldCount]string{"Resources", "FDs", "Mappings", "Processes", "Bytes", "FileBytes"}

func (u Usage) fields() [fieldCount]int64 {
	return [...]int64{int64(u.Resources), int64(u.FDs), int64(u.Mappings), int64(u.Processes), u.Bytes, u.FileBytes}
}

// amount spells out n of what f counts.
func (f field) amount(n int64) string {
	switch f {
	case fieldBytes:
		return units.Bytes(n)
	case fieldFileBytes:
		return units.Bytes(n) + " of mapped files"
	}
	return units.Count(n, [...]string{"resource", "descriptor", "mapping", "process"}[f])
}

// String lists the fields that are not zero, such as "2 resources, 8 MiB", or
// is "nothing".
func (u Usage) String() string {
	var parts []string
	for f, n := range u.fields() {
		if n != 0 {
			parts = append(parts, field(f).amount(n))
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// add adds v to u, sign times.
func (u *Usage) add(v Usage, sign int) {
	u.Resources += sign * v.Resources
	u.FDs += sign * v.FDs
	u.Mappings += sign * v.Mappings
	u.Processes += sign * v.Processes
	u.Bytes += int64(sign) * v.Bytes
	u.FileBytes += int64(sign) * v.FileBytes
}

func (u Usage) atLeastOne() Usage {
	u.Resources = max(u.Resources, 1)
	return u
}

func (u Usage) validate() error {
	for f, n := range u.fields() {
		if n < 0 {
			return fmt.Errorf("the cost has %s = %d; give what the resource holds, which is zero or more", fieldNames[f], n)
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
func (e *entry) weight() weight {
	if e.more == nil {
		return weight{cost: oneResource}
	}
	return weight{e.more.cost.atLeastOne(), e.more.shared}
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
// number of entries.
func (s *Scope) Usage() (sum Usage) {
	if s.missing() {
		return sum
	}
	var t tally
	s.eachResource(func(e *entry) { sum.add(t.count(e.weight()), 1) })
	return sum
}
