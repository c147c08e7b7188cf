package leakcheck

import (
	"time"

	"github.com/tenure/tenure/internal/wait"
)

// settled is for things that end by themselves. A growth check does not wait as others
// do, so it would count what the last step has just started, at the end of every window.
// This looks again for as long as their number is falling.
func settled(gained func(*look) ([]item, error)) func(*look) ([]item, error) {
	const pause, rounds = 2 * time.Millisecond, 8
	previous := 0
	return func(l *look) ([]item, error) {
		items, err := gained(l)
		for round := 0; l.growth && len(items) > previous && round < rounds; round++ {
			_ = wait.For(new(wait.Event), wait.Exits{Timeout: pause}) // This is a sleep on the caller's clock.
			before := len(items)
			items, err = gained(l)
			if len(items) >= before {
				break
			}
		}
		previous = len(items)
		return items, err
	}
}
