package lifecycle

import (
	"sync"
	"sync/atomic"
)

// A gate counts the users of a value, and can be shut to new ones.
type gate struct {
	count   atomic.Int64 // users; far below zero once shut
	leaving atomic.Int64 // users that were inside when it was shut
	empty   chan struct{}
	isShut  bool // the driver's
}

// shutBias is so large that refused callers, who do not undo their increment,
// never bring the count back to zero.
const shutBias = 1 << 62

func (g *gate) enter() bool { return g.count.Add(1) > 0 }

func (g *gate) leave() {
	if g.count.Add(-1) < 0 {
		g.leaveShut()
	}
}

func (g *gate) leaveShut() {
	// This stays negative until shut has added the users, and so made empty.
	if g.leaving.Add(-1) == 0 {
		close(g.empty)
	}
}

// shut refuses newcomers. It returns nil if nobody is inside, and otherwise a
// channel that is closed when the last has left.
func (g *gate) shut() <-chan struct{} {
	if !g.isShut {
		g.isShut = true
		if inside := g.count.Add(-shutBias) + shutBias; inside > 0 {
			g.empty = make(chan struct{})
			if g.leaving.Add(inside) == 0 {
				g.empty = nil
			}
		}
	}
	return g.empty
}

// An interrupter calls an Interrupt function at most once, and never after its
// entry has closed. A nil one does nothing.
type interrupter struct {
	fn    func()
	due   atomic.Bool // a deadline has passed
	mu    sync.Mutex  // held while fn runs
	spent bool
}

func (i *interrupter) fire() {
	if i == nil {
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.spent {
		i.spent = true
		i.fn()
	}
}

// fireAlone is fire on a goroutine of its own. If the function does not return,
// unwound hears of it before the entry can close.
func (i *interrupter) fireAlone(unwound func(recovered any)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.spent {
		return
	}
	i.spent = true
	returned := false
	defer func() {
		if !returned {
			unwound(recover())
		}
	}()
	i.fn()
	returned = true
}

// retire waits for a call under way, and forbids later ones.
func (i *interrupter) retire() {
	if i != nil {
		i.mu.Lock()
		i.spent = true
		i.mu.Unlock()
	}
}
