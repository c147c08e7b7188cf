package lifecycle

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/units"
)

// budgets guards the sums of all limits, so that a charge against nested limits is all or
// nothing. Scopes with no limit above them never take it, and a stock spares most others.
var budgets sync.Mutex

// A budget is the running total of a scope that has a Limit.
//
// A charge counts in every budget outside its own too. So that it need not visit
// them all, each tree of budgets has a cursor, which stays where the last charge
// was. The budget at the cursor knows how much room those outside it have, and
// posts its charges to the next one out only when the cursor leaves. A charge so
// costs its distance from the one before, however deep they both are.
type budget struct {
	scope *scope
	max   Usage

	outer, root *budget // are those of the nearest and the farthest scope above with a Limit
	depth       int
	cursor      *budget // is set in the root

	// used counts stocks too. It lacks what is unposted below, so it is exact only at the
	// cursor and off the path to it. Where no limit applies it may wrap, and it unwraps again.
	used, unposted units.Amounts
	outerRoom      [units.FieldCount]uint64 // is as it was when the cursor came in

	heaviest Handle      // is the largest holder that a refusal has found
	hadStock atomic.Bool // spares most budgets the search of dropStocks
}

const unlimited = math.MaxUint64

// placeUnder makes outer, which may be nil, the next budget out from b. No cursor is in b.
func (b *budget) placeUnder(outer *budget) {
	b.outer, b.root, b.depth, b.cursor = outer, b, 0, b
	if outer != nil {
		b.root, b.depth = outer.root, outer.depth+1
	}
}

// ownRoom returns how much more of f fits in the limit of b alone.
func (b *budget) ownRoom(f units.Field) uint64 {
	limit := b.max.amounts()[f]
	if limit == 0 {
		return unlimited
	}
	return uint64(max(limit, 0) - b.used[f])
}

// room returns how much more of f fits in b, which has the cursor, and all outside it.
func (b *budget) room(f units.Field) uint64 {
	room := b.ownRoom(f)
	if b.outer != nil && b.outerRoom[f] != unlimited {
		room = min(room, b.outerRoom[f]-uint64(b.unposted[f]))
	}
	return room
}

// focus moves the cursor to b. From here on, budgets is locked.
func (b *budget) focus() {
	var inward []*budget
	for at, target := b.root.cursor, b; at != target; {
		if at.depth >= target.depth {
			at.outer.add(at.unposted, 1)
			at.unposted, at = units.Amounts{}, at.outer
		} else {
			inward, target = append(inward, target), target.outer
		}
	}
	for _, inner := range slices.Backward(inward) {
		for f := range units.FieldCount {
			inner.outerRoom[f] = inner.outer.room(f)
		}
	}
	b.root.cursor = b
}

// add changes the sums of b, which has the cursor, and in time those outside it.
func (b *budget) add(change units.Amounts, sign int64) {
	for f, n := range change {
		b.used[f] += sign * n
		if b.outer != nil {
			b.unposted[f] += sign * n
		}
	}
}

// addAlone changes the sums of b and of no other budget.
func (b *budget) addAlone(change units.Amounts, sign int64) {
	b.root.focus()
	for f, n := range change {
		b.used[f] += sign * n
	}
}

// checkAlone returns why extra does not fit in the limit of b itself, or nil.
func (b *budget) checkAlone(extra units.Amounts) *overrun {
	b.root.focus()
	for f := range units.FieldCount {
		if extra[f] > 0 && uint64(extra[f]) > b.ownRoom(f) {
			if drainStocks() {
				return b.checkAlone(extra)
			}
			return &overrun{b, f, b.used, extra[f]}
		}
	}
	return nil
}

// check returns why extra does not fit in b or a budget outside it, or nil.
func (b *budget) check(extra units.Amounts) (over *overrun) {
	b.focus()
	for f := range units.FieldCount {
		if extra[f] > 0 && uint64(extra[f]) > b.room(f) {
			if drainStocks() {
				return b.check(extra)
			}
			for ; over == nil; b = b.outer {
				over = b.checkAlone(extra)
			}
			break
		}
	}
	return over
}

// fits, put and drop apply to b, which may be nil, and the budgets outside it. A
// shared value counts once in each, so it has to visit them one by one.

func (b *budget) fits(w weight) (over *overrun) {
	if b != nil && w.shared == nil {
		return b.check(w.cost.amounts())
	}
	for ; b != nil && over == nil && w.shared.holders[b] == 0; b = b.outer {
		over = b.checkAlone(w.shared.cost.amounts())
	}
	return over
}

func (b *budget) put(w weight) {
	if b != nil && w.shared == nil {
		b.focus()
		b.add(w.cost.amounts(), 1)
		return
	}
	for ; b != nil; b = b.outer {
		if w.shared.hold(b) {
			b.addAlone(w.shared.cost.amounts(), 1)
		}
	}
}

func (b *budget) drop(w weight) {
	if b != nil && w.shared == nil {
		b.focus()
		b.add(w.cost.amounts(), -1)
		return
	}
	for ; b != nil; b = b.outer {
		if w.shared.letGo(b) {
			b.addAlone(w.shared.cost.amounts(), -1)
		}
	}
}

// transfer moves all of the weights or none.
func transfer(weights []weight, from, to *budget) *overrun {
	for i, w := range weights {
		from.drop(w)
		if over := to.fits(w); over != nil {
			from.put(w)
			for _, w := range weights[:i] {
				to.drop(w)
				from.put(w)
			}
			over.budget.focus()
			f, held := over.field, over.budget.used
			over.used, over.extra = held, units.Sum(over.extra, over.used[f]-held[f])
			return over
		}
		to.put(w)
	}
	return nil
}

// The rest of this file locks budgets itself.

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

// reprice gives a new cost to e, which is locked and is charged to b. b may be nil.
func (b *budget) reprice(e *entry, cost Usage) (over *overrun) {
	w := e.weight()
	if b != nil || w.shared != nil {
		budgets.Lock()
		defer budgets.Unlock()
		if w.shared != nil {
			over = w.shared.reprice(cost)
		} else if over = b.check(cost.minus(w.cost)); over == nil {
			b.add(cost.minus(w.cost), 1)
		}
	}
	if over == nil {
		e.extras().cost = cost
	}
	return over
}

// reprice changes the cost in every budget that holds sh, or in none. budgets is locked.
func (sh *shared) reprice(cost Usage) *overrun {
	change, payers := cost.minus(sh.cost), slices.Collect(maps.Keys(sh.holders))
	for _, b := range payers {
		if over := b.checkAlone(change); over != nil {
			return over
		}
	}
	for _, b := range payers {
		b.addAlone(change, 1)
	}
	sh.cost = cost
	return nil
}
