package main

import (
	"sync"
	"testing"

	"github.com/tenure/tenure/lifecycle"
)

// "Flat" is taken as within a factor of two over a thousandfold range: a million
// entries no longer fit in the processor's cache.
var scaleComparisons = []comparison{
	{work: "add and release an entry, among a million", peerName: "among 1,000", faster: 0.5, ours: amongMany(1_000_000), peer: amongMany(1000)},
	{work: "add an entry and close it, 10,000 scopes deep", peerName: "at the root", faster: 0.5, ours: atDepth(10_000), peer: atDepth(0)},
	{
		work: "add an entry and close it, in sibling scopes on two goroutines", peerName: "in unrelated scopes",
		faster: 1 / 1.2, ours: onTwoGoroutines(true), peer: onTwoGoroutines(false),
	},
}

func amongMany(n int) side {
	return func() (result, error) {
		r, err := repeat(func() error {
			s := lifecycle.NewScope("many")
			for range n {
				must(s.Add("resource", resource))
			}
			return s.Close()
		})()
		r.ns /= float64(n)
		return r, err
	}
}

func atDepth(depth int) side {
	return timed(scoped(func(b *testing.B, s *lifecycle.Scope) {
		for range depth {
			s = s.Child("level")
		}
		for b.Loop() {
			check(must(s.Add("resource", resource)).Close())
		}
	}))
}

func onTwoGoroutines(siblings bool) side {
	return timed(scoped(func(b *testing.B, parent *lifecycle.Scope) {
		run := parent.Run
		if !siblings {
			run = lifecycle.Run
		}
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				check(run("own", func(s *lifecycle.Scope) error {
					for range b.N {
						check(must(s.Add("resource", resource)).Close())
					}
					return nil
				}))
			})
		}
		both.Wait()
	}))
}
