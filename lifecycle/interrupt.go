package lifecycle

import (
	"sync/atomic"

	"github.com/tenure/tenure/internal/wait"
)

// An interrupter calls an Interrupt function at most once, and never after its
// entry has closed.
type interrupter struct {
	fn       func()
	due      atomic.Bool // a user is in the way, or a deadline has passed
	spent    atomic.Bool // fn has been called, or never will be
	finished wait.Event  // it is spent, and fn is not running
}

// fire calls the function, unless it is spent. If that does not return, and unwound
// is not nil, unwound stops any panic and hears of it before the entry can close.
func (i *interrupter) fire(unwound func(recovered any)) {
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

// retire forbids any later call. It reports false while one is still running.
func (i *interrupter) retire() bool {
	if !i.spent.Swap(true) {
		i.finished.Set()
	}
	return i.finished.IsSet()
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
