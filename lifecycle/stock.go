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

// charge adds the cost of a new entry to every limit over s, or to none. s is locked, and has a budget.
func (s *scope) charge(cost Usage) *overrun {
	if s.stock().take(s.budget, cost.amounts()) {
		return nil
	}
	return s.budget.charge(weight{cost: cost})
}

// refund takes w off every limit over s, which is locked and has a budget.
func (s *scope) refund(w weight) {
	k := s.stock()
	if w.shared == nil && k.give(s.budget, w.cost.amounts()) {
		return
	}
	budgets.Lock()
	defer budgets.Unlock()
	s.budget.drop(w)
	if !s.sealed || s.budget.scope != s { // Otherwise nothing more can be charged.
		k.assign(s.budget)
		s.budget.hadStock.Store(true)
	}
}

// take reports whether the stock was b's, and has paid for cost.
func (k *stock) take(b *budget, cost units.Amounts) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.budget != b {
		return false
	}
	for f, n := range cost {
		if n > 0 && n > k.held[f] {
			return false
		}
	}
	for f, n := range cost {
		k.held[f] -= n
	}
	return true
}

// give reports whether the stock was b's, and has kept the refund.
func (k *stock) give(b *budget, refund units.Amounts) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.budget != b {
		return false
	}
	for f, n := range refund {
		k.held[f] += n
	}
	return true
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
