package main

import (
	"context"
	"io"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

var scopeComparisons = []comparison{
	{
		work: "new scope, 8 entries, close", peerName: "8 defers of `multierr.AppendInvoke`, in a loop",
		faster: 1, maxAllocs: allocs(1), ours: repeat(scopeOfEight), peer: repeat(eightDefersInALoop),
	},
	{
		work: "new scope, 8 entries, close", peerName: "the same, written out",
		faster: 1, maxAllocs: allocs(1), ours: repeat(scopeOfEight), peer: repeat(eightDefersWrittenOut),
	},
	{
		work: "add an entry, close it early", peerName: "`context.AfterFunc` and its stop",
		faster: 2.5, maxAllocs: allocs(0), ours: timed(addAndClose), peer: timed(afterFuncAndStop),
	},
	{
		work: "`Acquire` and `Close` of a C object", peerName: "the same with `SetFinalizer`, cleared on close",
		faster: 1.25, maxAllocs: allocs(1), ours: timed(acquireAndClose), peer: repeat(finalizedObject),
	},
	{
		work: "`Acquire` and `Close` of a C object, on two goroutines under one `Limit`", peerName: "the same with no limit",
		faster: 1 / 1.3, ours: acquireOnTwoGoroutines(lifecycle.Limit(lifecycle.Usage{Resources: 1000})), peer: acquireOnTwoGoroutines(),
	},
	{
		work: "`Acquire` and `Close` of a C object, traced", peerName: "the same with `SetFinalizer`, cleared on close",
		faster: 0.5, ours: traced(timed(acquireAndClose)), peer: repeat(finalizedObject),
	},
	{
		work: "`Ref.Use` with a capturing closure", peerName: "`RWMutex.RLock` and `RUnlock`",
		faster: 1 / 1.5, maxAllocs: allocs(0), ours: timed(refUse), peer: timed(readLock),
	},
	{
		work: "`Ref.Use` with a capturing closure", peerName: "the same closure under `RLock` and a deferred `RUnlock`",
		faster: 1 / 1.5, maxAllocs: allocs(0), ours: timed(refUse), peer: timed(readLockedCall),
	},
	{
		work: "`DoOnThread`, in a run of calls", peerName: "a channel hop to a locked goroutine",
		faster: 8, ours: timed(callOnThread), peer: timed(channelHop),
	},
	{
		work: "`DoOnThread`, from the thread itself", peerName: "`RWMutex.RLock` and `RUnlock`",
		ours: timed(callFromThread), peer: timed(readLock),
	},
}

func repeat(fn func() error) side {
	return timed(func(b *testing.B) {
		for b.Loop() {
			check(fn())
		}
	})
}

type idle struct{}

func (*idle) Close() error { return nil }

// A variable, so that the compiler cannot see which Close is called.
var resource io.Closer = new(idle)

func scopeOfEight() (err error) {
	s := lifecycle.NewScope("episode")
	defer s.CloseInto(&err)
	for range 8 {
		if _, err := s.Add("resource", resource); err != nil {
			return err
		}
	}
	return nil
}

func eightDefersInALoop() (err error) {
	for range 8 {
		defer multierr.AppendInvoke(&err, multierr.Close(resource))
	}
	return nil
}

func eightDefersWrittenOut() (err error) {
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	defer multierr.AppendInvoke(&err, multierr.Close(resource))
	return nil
}

// scoped runs a benchmark in a scope of its own.
func scoped(fn func(*testing.B, *lifecycle.Scope)) func(*testing.B) {
	return func(b *testing.B) {
		check(lifecycle.Run("bench", func(s *lifecycle.Scope) error { fn(b, s); return nil }))
	}
}

var addAndClose = scoped(func(b *testing.B, s *lifecycle.Scope) {
	for b.Loop() {
		check(must(s.Add("resource", resource)).Close())
	}
})

func afterFuncAndStop(b *testing.B) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for b.Loop() {
		context.AfterFunc(ctx, func() {})()
	}
}

var acquireAndClose = scoped(func(b *testing.B, s *lifecycle.Scope) {
	for b.Loop() {
		check(must(lifecycle.Acquire(s, "object", newCObject, freeCObject)).Close())
	}
})

// acquireOnTwoGoroutines gives each a child of one scope, which has the options.
func acquireOnTwoGoroutines(opts ...lifecycle.ScopeOption) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		parent := s.Child("parent", opts...)
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				own := parent.Child("own")
				for range b.N {
					check(must(lifecycle.Acquire(own, "object", newCObject, freeCObject)).Close())
				}
			})
		}
		both.Wait()
	}))
}

// A finalized object is what a binding writes without Tenure.
type finalized struct{ p unsafe.Pointer }

func (f *finalized) Close() error {
	runtime.SetFinalizer(f, nil)
	return freeCObject(f.p)
}

func finalizedObject() error {
	p, err := newCObject()
	if err != nil {
		return err
	}
	f := &finalized{p}
	runtime.SetFinalizer(f, (*finalized).Close)
	return f.Close()
}

// traced measures a side with tracing on.
func traced(measure side) side {
	return func() (result, error) {
		defer tracing.Set(tracing.Set(tracing.On))
		return measure()
	}
}

var sink int

var refUse = scoped(func(b *testing.B, s *lifecycle.Scope) {
	ref, sum := must(lifecycle.Own(s, "value", 1, func(int) error { return nil })), 0
	for b.Loop() {
		if err := ref.Use(func(v int) error { sum += v; return nil }); err != nil {
			check(err)
		}
	}
	sink = sum
})

type guarded struct {
	sync.RWMutex
	value int
}

func readLock(b *testing.B) {
	g, sum := &guarded{value: 1}, 0
	for b.Loop() {
		g.RLock()
		sum += g.value
		g.RUnlock()
	}
	sink = sum
}

// use is what a binding writes by hand to survive a panic in fn, as Use does.
func (g *guarded) use(fn func(int) error) error {
	g.RLock()
	defer g.RUnlock()
	return fn(g.value)
}

func readLockedCall(b *testing.B) {
	g, sum := &guarded{value: 1}, 0
	for b.Loop() {
		if err := g.use(func(v int) error { sum += v; return nil }); err != nil {
			check(err)
		}
	}
	sink = sum
}
