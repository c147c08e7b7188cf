package wait

import (
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// A pacer is one call of Pace.
type pacer struct {
	bubble goroutine.Bubble
	news   []*Event // have been set outside the bubble, which may not know yet
}

// pacers guards the news of each.
var pacers struct {
	sync.Mutex
	running map[*pacer]bool
}

// Pace is for a caller in a bubble that cannot tell on which side of the bubble's edge
// its wait will be ended. For d, or until stop is called, the fake clock advances no
// faster than the real one. So the bubble's sleepers wake, but its deadlines do not
// overtake what happens outside. Events that are set outside reach the bubble as they come.
func Pace(d time.Duration) (stop func()) {
	p := &pacer{bubble: goroutine.CurrentBubble()}
	pacers.Lock()
	defer pacers.Unlock()
	if pacers.running == nil {
		pacers.running = map[*pacer]bool{}
	}
	pacers.running[p] = true
	var stopped Event
	go p.run(d, &stopped)
	return stopped.Set
}

func (p *pacer) run(d time.Duration, stopped *Event) {
	for began := time.Now(); !stopped.IsSet() && time.Since(began) < d; {
		sleepMillisecond()
		p.passOn()
		stopped.WaitUpTo(time.Millisecond)
	}
	pacers.Lock()
	delete(pacers.running, p)
	pacers.Unlock()
	p.passOn()
}

func (p *pacer) passOn() {
	pacers.Lock()
	news := p.news
	p.news = nil
	pacers.Unlock()
	for _, e := range news {
		e.Context()
	}
}

// tellPacers says that e, for which a bubble listens, has been set outside it.
func tellPacers(bubble goroutine.Bubble, e *Event) {
	pacers.Lock()
	defer pacers.Unlock()
	for p := range pacers.running {
		if p.bubble == bubble {
			p.news = append(p.news, e)
		}
	}
}
