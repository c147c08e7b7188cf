package wait

import (
	"context"
	"sync"

	"github.com/tenure/tenure/internal/goroutine"
)

// An Origin is a way back out of testing/synctest bubbles, for an object that was
// made outside them. A goroutine, timer or channel belongs to the bubble in which
// it is made, so what must last as long as the object has to be made out here.
//
// The nil Origin is that of an object made in a bubble, which stays there.
type Origin struct {
	work  chan func()
	ended <-chan struct{}
}

// NewOrigin returns the caller's Origin, which lasts until owner begins to close.
func NewOrigin(owner Owner) *Origin {
	if goroutine.CurrentBubble() != 0 {
		return nil
	}
	o := &Origin{work: make(chan func()), ended: owner.Context().Done()}
	go func() {
		for {
			select {
			case fn := <-o.work:
				go fn()
			case <-o.ended:
				return
			}
		}
	}()
	return o
}

// Do runs fn at o, on a goroutine that is no scope's thread, and returns its error.
// That is the caller's own goroutine where possible. A panic or Goexit in fn
// continues in the caller.
//
// fn must not touch the caller's context, which may be a bubble's; see [OnExit].
func (o *Origin) Do(fn func() error) error {
	crossing := o != nil && goroutine.CurrentBubble() != 0
	if !crossing && CurrentThread() == nil {
		return fn()
	}
	var r result
	returned := Event{Remote: true}
	boss, label := Self(), goroutine.CurrentLabel()
	run := func() {
		job := ActFor(boss)
		goroutine.SetLabel(label) // What fn creates belongs to the caller's test.
		r.capture(fn, func() {
			job.End()
			returned.Set()
		})
	}
	if !crossing || !o.start(run) {
		go run()
	}
	_ = For(&returned, Exits{}) // the exits are fn's own
	return r.resume()
}

// MakeChan returns a channel that belongs where o does, or to the caller if o has ended.
func (o *Origin) MakeChan() chan struct{} {
	if o == nil || goroutine.CurrentBubble() == 0 {
		return make(chan struct{})
	}
	var made chan struct{}
	_ = o.Do(func() error { made = make(chan struct{}); return nil }) // cannot fail
	return made
}

// start runs fn on a new goroutine at o, and reports false if o has ended.
func (o *Origin) start(fn func()) bool {
	select {
	case o.work <- fn:
		return true
	case <-o.ended:
		return false
	}
}

// OnExit calls fn with the error of the first exit that is taken, on a goroutine of
// its own. It is for passing the caller's exits on to a wait that runs elsewhere:
// outside the caller's bubble, or on top of the caller on its thread. It does not
// use x.Timeout.
//
// stop returns nil if fn will never be called, and otherwise the error that it is
// called with. It does not wait for fn.
func OnExit(x Exits, fn func(error)) (stop func() error) {
	var decided sync.Once
	var taken error
	notify := func() {
		first := false
		decided.Do(func() { first, taken = true, x.Err() })
		if first {
			fn(taken)
		}
	}
	var stops []func() bool
	if x.Context != nil {
		stops = append(stops, context.AfterFunc(x.Context, notify))
	}
	for _, owner := range x.Owners {
		if owner != nil {
			stops = append(stops, context.AfterFunc(owner.Context(), notify))
		}
	}
	return func() error {
		decided.Do(func() {})
		for _, stop := range stops {
			stop()
		}
		return taken
	}
}

// AlreadyDone is a closed channel that is good in every bubble, and outside them.
var AlreadyDone = func() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()
