package wait

import (
	"context"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// An Origin says where an object's goroutines, timers and channels are made. Each
// belongs to the testing/synctest bubble in which it is made, so those of an object
// that may outlast the caller's bubble have to be made outside it.
//
// The zero Origin is that of an object in a bubble, which stays there.
type Origin struct{ outside bool }

// Outside is the Origin that is in no bubble.
var Outside = Origin{outside: true}

// Here returns the caller's Origin.
func Here() Origin { return Origin{outside: goroutine.CurrentBubble() == 0} }

// OriginOf returns the Origin for what the caller is about to make in a scope.
func OriginOf(scope Owner) Origin {
	if goroutine.CurrentBubble() == 0 {
		return Outside
	}
	return placeOf(scope).Origin
}

// crossing reports whether the caller is in a bubble, and o is not.
func (o Origin) crossing() bool { return o.outside && goroutine.CurrentBubble() != 0 }

// Go runs fn on a new goroutine at o.
func (o Origin) Go(fn func()) {
	if o.crossing() {
		goroutine.GoOutside(fn)
	} else {
		go fn()
	}
}

// soon runs fn, which does not block, at o. That is at once unless it has to leave a bubble.
func (o Origin) soon(fn func()) {
	if o.crossing() {
		goroutine.GoOutside(fn)
	} else {
		fn()
	}
}

// Do runs fn at o, and returns its error. That is on the caller's own goroutine unless
// it has to leave a bubble. A panic or Goexit in fn continues in the caller.
//
// fn must not touch the caller's context, which may be a bubble's; see [Carry].
func (o Origin) Do(fn func() error) error {
	if !o.crossing() {
		return fn()
	}
	return o.doElsewhere(fn)
}

// DoOffThread is Do on a goroutine that is no scope's thread.
func (o Origin) DoOffThread(fn func() error) error {
	if CurrentThread() == nil {
		return o.Do(fn)
	}
	return o.doElsewhere(fn)
}

func (o Origin) doElsewhere(fn func() error) error {
	var r result
	returned, boss, askedAt := Event{Remote: true}, Self(), Caller()
	o.Go(func() {
		job := actFor(boss, askedAt)
		r.capture(fn, func() {
			job.End()
			returned.Set()
		})
	})
	returned.Wait() // The exits are fn's own.
	return r.resume()
}

// MakeChan returns a channel that belongs where o does.
func (o Origin) MakeChan() chan struct{} {
	var made chan struct{}
	_ = o.Do(func() error { made = make(chan struct{}); return nil }) // It cannot fail.
	return made
}

// Carry returns a context that ends as ctx does, until stop is called, and that may be
// used outside the caller's bubble. It has no deadline, since that would be on the fake
// clock. For a caller in no bubble, or a nil ctx, it is ctx itself.
func Carry(ctx context.Context) (carried context.Context, stop func()) {
	if ctx == nil || goroutine.CurrentBubble() == 0 {
		return ctx, func() {}
	}
	c := &carriedContext{Context: context.WithoutCancel(ctx)}
	end := func() { c.ended.SetCause(ctx.Err()) }
	if ctx.Err() != nil {
		end()
		return c, func() {}
	}
	unregister := context.AfterFunc(ctx, end)
	return c, func() { unregister() }
}

// Outlast returns a context that ends d after ctx does, with the same error, or at cancel.
func Outlast(ctx context.Context, d time.Duration) (longer context.Context, cancel context.CancelFunc) {
	c := &carriedContext{Context: context.WithoutCancel(ctx)}
	unregister := context.AfterFunc(ctx, func() {
		_ = Sleep(d, Exits{Context: c}) // After cancel, the next line does nothing.
		c.ended.SetCause(ctx.Err())
	})
	return c, func() {
		unregister()
		c.ended.Set()
	}
}

// A carriedContext has the values of another, and an end that can be seen from anywhere.
type carriedContext struct {
	context.Context
	ended Event
}

func (c *carriedContext) Done() <-chan struct{} { return c.ended.Done() }

func (c *carriedContext) Err() error {
	if !c.ended.IsSet() {
		return nil
	}
	return context.Cause(c.ended.Context())
}

// OnExit calls fn with the error of the first exit that is taken, on a goroutine of
// its own. It is for passing the caller's exits on to a wait that runs elsewhere:
// outside the caller's bubble, or on top of the caller on its thread. It does not
// use x.Timeout.
//
// stop returns the error of an exit that has been taken by then, or nil, however late fn's
// goroutine is. It does not wait for a call of fn that is under way, and prevents any other.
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
		decided.Do(func() { taken = x.Err() })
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
