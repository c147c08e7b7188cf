package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// budgets guards the sums of all limits, so that a charge against nested limits
// is all or nothing. Scopes with no limit above them never take it.
var budgets sync.Mutex

// A budget is the running total of a scope that has a Limit.
type budget struct {
	scope     *Scope
	max, used Usage
	outer     *budget // of the next scope up that has one
}

// An overrun says why a charge was refused.
type overrun struct {
	scope            *Scope
	field            field
	max, used, extra int64
}

func (b *budget) check(extra Usage) *overrun {
	used, more := b.used.fields(), extra.fields()
	for f, limit := range b.max.fields() {
		if limit != 0 && more[f] > 0 && more[f] > max(limit, 0)-used[f] {
			return &overrun{b.scope, field(f), max(limit, 0), used[f], more[f]}
		}
	}
	return nil
}

// adds returns what w would add to b alone.
func (b *budget) adds(w weight) Usage {
	switch {
	case w.shared == nil:
		return w.cost
	case w.shared.holders[b] == 0:
		return w.shared.cost
	}
	return Usage{}
}

// fits, put and drop apply to b and the budgets outside it. budgets is locked.

func (b *budget) fits(w weight) *overrun {
	for ; b != nil; b = b.outer {
		if over := b.check(b.adds(w)); over != nil {
			return over
		}
	}
	return nil
}

func (b *budget) put(w weight) {
	for ; b != nil; b = b.outer {
		b.used.add(b.adds(w), 1)
		if w.shared != nil {
			w.shared.holders[b]++
		}
	}
}

func (b *budget) drop(w weight) {
	for ; b != nil; b = b.outer {
		if w.shared != nil {
			if w.shared.holders[b]--; w.shared.holders[b] == 0 {
				delete(w.shared.holders, b)
			}
		}
		b.used.add(b.adds(w), -1)
	}
}

// charge adds w to b and the budgets outside it, or to none. b may be nil.
func (b *budget) charge(w weight) *overrun {
	if b == nil {
		return nil
	}
	budgets.Lock()
	defer budgets.Unlock()
	over := b.fits(w)
	if over == nil {
		b.put(w)
	}
	return over
}

func (b *budget) refund(w weight) {
	budgets.Lock()
	defer budgets.Unlock()
	b.drop(w)
}

// transfer moves all of the weights or none. budgets is locked.
func transfer(weights []weight, from, to *budget) *overrun {
	for i, w := range weights {
		from.drop(w)
		if over := to.fits(w); over != nil {
			from.put(w)
			for _, w := range weights[:i] {
				to.drop(w)
				from.put(w)
			}
			held := over.scope.budget.used.fields()[over.field]
			over.used, over.extra = held, over.extra+over.used-held
			return over
		}
		to.put(w)
	}
	return nil
}

// reprice gives a new cost to e, which is locked and is charged to b.
func (b *budget) reprice(e *entry, cost Usage) *overrun {
	w := e.weight()
	if b == nil && w.shared == nil {
		e.extras().cost = cost
		return nil
	}
	budgets.Lock()
	defer budgets.Unlock()
	var payers []*budget
	if w.shared != nil {
		w.cost, payers = w.shared.cost, slices.Collect(maps.Keys(w.shared.holders))
	} else {
		for ; b != nil; b = b.outer {
			payers = append(payers, b)
		}
	}
	change := cost
	change.add(w.cost, -1)
	for _, b := range payers {
		if over := b.check(change); over != nil {
			return over
		}
	}
	for _, b := range payers {
		b.used.add(change, 1)
	}
	if w.shared != nil {
		w.shared.cost = cost
	}
	e.extras().cost = cost
	return nil
}

// explain turns o, which may be nil, into an error. No scope is locked.
func (o *overrun) explain() error {
	if o == nil {
		return nil
	}
	return fmt.Errorf("%w: scope %s allows %s (%s), holds %s and is asked for %s more%s; close what is no longer needed, or raise the limit",
		ErrLimit, o.scope.Path(), o.field.amount(o.max), fieldNames[o.field],
		o.field.amount(o.used), o.field.amount(o.extra), o.scope.largestHolders(o.field))
}

// explainShortage adds advice to an error that means the kernel has run out.
func (s *Scope) explainShortage(err error) error {
	for s.self.parent() != nil {
		s = s.self.parent()
	}
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w%s; close what is no longer needed, or raise ulimit -n", err, s.largestHolders(fieldFDs))
	case errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("%w%s%s; ask for less, close what is no longer needed, or check ulimit -v and vm.max_map_count",
			err, s.largestHolders(fieldBytes), s.largestHolders(fieldMappings))
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w%s%s; ask for less, or free space on that file system",
			err, s.largestHolders(fieldBytes), s.largestHolders(fieldFileBytes))
	}
	return err
}

// largestHolders names the paths under s that hold the most of f, as a clause
// to add to an error. It is empty if none holds any.
func (s *Scope) largestHolders(f field) string {
	type place struct {
		scope *Scope
		name  string
	}
	byPlace := map[place]int64{}
	var t tally
	s.eachResource(func(e *entry) {
		if n := t.count(e.weight()).fields()[f]; n > 0 {
			byPlace[place{e.scope(), e.name}] += n
		}
	})
	byPath := map[string]int64{}
	for p, n := range byPlace {
		byPath[p.scope.pathTo(p.name)] += n
	}
	if len(byPath) == 0 {
		return ""
	}
	paths := slices.SortedFunc(maps.Keys(byPath), func(a, b string) int {
		return cmp.Or(cmp.Compare(byPath[b], byPath[a]), cmp.Compare(a, b))
	})
	paths = paths[:min(len(paths), 3)]
	for i, path := range paths {
		paths[i] = fmt.Sprintf("%s (%s)", path, f.amount(byPath[path]))
	}
	return "; largest holders: " + strings.Join(paths, ", ")
}
