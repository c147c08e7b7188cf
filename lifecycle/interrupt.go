package lifecycle

import (
	"sync/atomic"

	"github.com/tenure/tenure/internal/wait"
)

// An interrupter calls an Interrupt function at most once, and never after its
// entry has closed.
type interrupter struct {
	fn       func()
	due      atomic.Bool // says that a user is in the way, or a deadline has passed
	spent    atomic.Bool // says that fn has been called, or never will be
	finished wait.Event  // is set once it is spent, and fn is not running

	// next is that of the entry which has inherited this one, through HandOver.
	next atomic.Pointer[interrupter]
}

// fire calls each function of the chain that is not spent. If one does not return, and unwound
// is not nil, unwound stops any panic and hears of it before the entry can close.
func (i *interrupter) fire(unwound func(recovered any)) {
	if next := i.next.Load(); next != nil {
		defer next.fire(unwound) // Its users must be woken even if this function panics.
	}
	if i.spent.Swap(true) {
		return
	}
	defer i.finished.Set()
	returned := false
	defer func() {
		if !returned && unwound != nil {
			unwound(recover())
		}
	}()
	i.fn()
	returned = true
}

// retire forbids any later call. While one is still running, it returns the event of its end.
func (i *interrupter) retire() *wait.Event {
	for ; i != nil; i = i.next.Load() {
		if !i.spent.Swap(true) {
			i.finished.Set()
		} else if !i.finished.IsSet() {
			return &i.finished
		}
	}
	return nil
}

// handOverInterrupt has the users of x, an entry that is being handed over, woken when its heir closes. Both are locked.
func (x *extras) handOverInterrupt(heir *gate) {
	i := x.interrupt
	if i == nil || x.shared != nil || i.spent.Load() {
		return
	}
	last := i
	for last.next.Load() != nil {
		last = last.next.Load()
	}
	last.next.Store(heir.interrupter())
	x.interrupt, heir.entry.extras().interrupt = nil, i
	i.due.Store(!heir.isOpen())
	heir.announceChange()
}

// interrupter returns that of e, which is locked, or nil.
func (e *entry) interrupter() *interrupter {
	if e.more == nil {
		return nil
	}
	return e.more.interrupt
}

// leaveInterruptToOtherOwners keeps the end of one owner of a shared value from
// retiring the interrupter, which they have in common.
func (x *extras) leaveInterruptToOtherOwners() {
	if x.shared != nil {
		x.interrupt = nil
	}
}
