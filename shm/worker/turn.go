package worker

import (
	"sync"

	"github.com/tenure/tenure/internal/wait"
)

// A turn is a lock that may be held while waiting for a worker, and so has exits.
type turn struct {
	mu    sync.Mutex
	taken bool
	given wait.Cond
}

func (t *turn) take(x wait.Exits) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.given.Remote = true
	for t.taken {
		if err := t.given.Wait(&t.mu, x); err != nil {
			return err
		}
	}
	t.taken = true
	return nil
}

func (t *turn) give() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken = false
	t.given.Broadcast()
}
