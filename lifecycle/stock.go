package lifecycle

import (
	"sync"
	"unsafe"

	"github.com/tenure/tenure/internal/units"
)

// A stock holds what closed entries have refunded to one budget, and pays for new entries
// out of that. So scopes that open and close things under one Limit share no lock. Linux
// charges memory to a cgroup in the same way.
//
// The budget goes on counting its stocks as used, so it never admits too much. It drains
// them before it refuses anything, so it never admits too little.
type stock struct {
	mu     sync.Mutex // may be locked under budgets
	budget *budget    // changes only under both locks, and is nil once the stock is drained
	held   units.Amounts
	_      [64]byte // This keeps stocks off each other's cache lines.
}

var stocks [shards]stock

func (s *scope) stock() *stock { return &stocks[shardOf(uintptr(unsafe.Pointer(s)))] }

// charge adds the cost of a new entry, whose extras are x, to every limit over s or to none.
// s is locked, and has a budget.
func (s *scope) charge(x *extras) *overrun {
	if s.stock().post(s.budget, x, -1) {
		return nil
	}
	return s.budget.charge(x.weight())
}

// refund undoes charge.
func (s *scope) refund(x *extras) {
	k := s.stock()
	if k.post(s.budget, x, 1) {
		return
	}
	budgets.Lock()
	defer budgets.Unlock()
	s.budget.drop(x.weight())
	if !s.sealed || s.budget.scope != s { // Otherwise nothing more can be charged.
		k.assign(s.budget)
		s.budget.hadStock.Store(true)
	}
}

// post adds the cost of an entry to the stock, sign times. It reports false, and changes nothing,
// if the stock is not b's, if it would be overdrawn, or if the value is shared.
func (k *stock) post(b *budget, x *extras, sign int64) bool {
	cost := units.Amounts{units.Resources: 1}
	if x != nil {
		cost = x.cost.atLeastOne().amounts()
	}
	k.mu.Lock()
	ok := k.budget == b && (x == nil || x.shared == nil)
	for f := range units.FieldCount {
		ok = ok && (sign > 0 || cost[f] <= max(k.held[f], 0))
	}
	if ok {
		for f := range units.FieldCount {
			k.held[f] += sign * cost[f]
		}
	}
	k.mu.Unlock()
	return ok
}

// assign returns what the stock holds to its budget, and makes it b's. budgets is locked.
func (k *stock) assign(b *budget) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held != (units.Amounts{}) {
		k.budget.focus()
		k.budget.add(k.held, -1)
	}
	k.budget, k.held = b, units.Amounts{}
}

// drainStocks makes every budget exact for as long as the caller holds budgets, since a
// refund must now wait for that lock. It reports whether there was any stock to drain.
func drainStocks() (drained bool) {
	for i := range stocks {
		if k := &stocks[i]; k.budget != nil {
			k.assign(nil)
			drained = true
		}
	}
	return drained
}

// dropStocks is for a scope that has closed, which the stocks of its Limit would keep in memory.
func (s *scope) dropStocks() {
	b := s.budget
	if b == nil || b.scope != s || !b.hadStock.Load() {
		return
	}
	budgets.Lock()
	defer budgets.Unlock()
	for i := range stocks {
		if k := &stocks[i]; k.budget == b {
			k.assign(nil)
		}
	}
}
