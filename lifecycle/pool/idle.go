package pool

import (
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/wait"
)

// acceptIdle offers a value to the next borrower, and reports false if there is no
// room for it or the pool has closed.
func (p *Pool[T]) acceptIdle(it *item[T]) bool {
	p.mu.Lock()
	room := !p.closed.Load() && (p.config.MaxIdle == 0 || len(p.idle) < p.config.MaxIdle)
	if room {
		p.idle = append(p.idle, it)
		if p.config.MaxIdleTime > 0 {
			it.idleSince = p.clock.read(wait.Now)
			p.scheduleExpiry()
		}
		p.dispatch()
	}
	p.mu.Unlock()
	return room
}

// A clock tells the time where a pool was made: on the fake clock of that
// testing/synctest bubble, or else on the real one, whoever asks.
type clock struct {
	origin wait.Origin
	bubble goroutine.Bubble
	start  time.Time
	latest time.Duration // stands in for the fake clock where that cannot be read
}

func newClock() clock {
	return clock{origin: wait.Here(), bubble: goroutine.CurrentBubble(), start: time.Now()}
}

// reachable reports whether the caller may read the clock, and touch its timers.
func (c *clock) reachable() bool { return c.bubble == 0 || goroutine.CurrentBubble() == c.bubble }

// read returns the fake time for a pool that was made in a bubble, and otherwise calls realTime.
func (c *clock) read(realTime func() time.Duration) time.Duration {
	if c.bubble == 0 {
		return realTime()
	}
	if c.reachable() {
		c.latest = time.Since(c.start)
	}
	return c.latest
}

// scheduleExpiry sees that a timer is set for the value that has been idle longest. p is locked.
func (p *Pool[T]) scheduleExpiry() {
	if p.stopExpiry == nil && len(p.idle) > 0 && p.clock.reachable() {
		p.stopExpiry = p.clock.origin.AfterFunc(p.timeLeft(p.idle[0]), p.expire)
	}
}

// timeLeft returns how much longer an idle item may stay. p is locked.
func (p *Pool[T]) timeLeft(it *item[T]) time.Duration {
	return p.config.MaxIdleTime - (p.clock.read(wait.Now) - it.idleSince)
}

// expire discards the values that have been idle too long.
func (p *Pool[T]) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && p.timeLeft(p.idle[0]) <= 0 {
		p.idle[0].discardUnasked()
		p.idle[0], p.idle = nil, p.idle[1:]
	}
	p.stopExpiry = nil
	p.scheduleExpiry()
}
