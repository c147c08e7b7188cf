package pool

import (
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// acceptIdle offers a value to the next borrower, and reports false if there is no
// room for it or the pool has closed.
func (p *Pool[T]) acceptIdle(it *item[T]) bool {
	p.mu.Lock()
	room := !p.closed.Load() && (p.config.MaxIdle == 0 || len(p.idle) < p.config.MaxIdle)
	if room {
		p.idle = append(p.idle, it)
		if p.config.MaxIdleTime > 0 {
			it.idleSince = p.clock.now()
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
	bubble goroutine.Bubble
	start  time.Time
	latest time.Duration // stands in for the fake clock where that cannot be read
}

func newClock() clock { return clock{bubble: goroutine.CurrentBubble(), start: time.Now()} }

// local reports whether the caller is where the pool was made.
func (c *clock) local() bool { return goroutine.CurrentBubble() == c.bubble }

func (c *clock) now() time.Duration {
	if c.bubble == 0 {
		return goroutine.Now()
	}
	if c.local() {
		c.latest = time.Since(c.start)
	}
	return c.latest
}

// An expiry is the timer behind MaxIdleTime. Only a caller for whom the pool's clock
// is local may touch the timer, since any other would set it by the wrong clock.
//
// A value that comes back in a bubble must still expire. So on the real clock the
// timer never rests: while nothing is idle it looks again after MaxIdleTime, which
// is soon enough for whatever comes back meanwhile, or after minRecheck if that is
// longer.
type expiry struct {
	timer     *time.Timer
	scheduled bool // says that the timer fires no later than the next value is due
}

const minRecheck = time.Second

func (p *Pool[T]) startExpiry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.config.MaxIdleTime > 0 && !p.closed.Load() {
		p.expiry = expiry{time.AfterFunc(p.config.MaxIdleTime, p.expire), true}
	}
}

// scheduleExpiry is called for a value that has just become idle. p is locked.
func (p *Pool[T]) scheduleExpiry() {
	if !p.expiry.scheduled && p.clock.local() {
		p.expiry.timer.Reset(p.timeLeft(p.idle[0]))
		p.expiry.scheduled = true
	}
}

// stopExpiry may leave the timer to fire once more, and do nothing. p is locked.
func (p *Pool[T]) stopExpiry() {
	if p.expiry.timer != nil && p.clock.local() {
		p.expiry.timer.Stop()
	}
}

// timeLeft returns how much longer an idle item may stay. p is locked.
func (p *Pool[T]) timeLeft(it *item[T]) time.Duration {
	return p.config.MaxIdleTime - (p.clock.now() - it.idleSince)
}

// expire discards the values that have been idle too long.
func (p *Pool[T]) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		oldest := p.idle[0]
		if left := p.timeLeft(oldest); left > 0 {
			p.expiry.timer.Reset(left)
			p.expiry.scheduled = true
			return
		}
		p.idle[0], p.idle = nil, p.idle[1:]
		oldest.discardUnasked()
	}
	p.expiry.scheduled = false
	if p.clock.bubble == 0 && !p.closed.Load() {
		p.expiry.timer.Reset(max(p.config.MaxIdleTime, minRecheck))
	}
}
