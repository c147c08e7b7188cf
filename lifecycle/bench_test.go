package lifecycle_test

import (
	"runtime"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

func openNothing() (*int, error) { return nil, nil }

// inEachMode runs a benchmark in a scope, as the library ships and then traced.
func inEachMode(b *testing.B, bench func(*testing.B, *lifecycle.Scope)) {
	for i, mode := range []tracing.Mode{tracing.Off, tracing.On} {
		b.Run([]string{"untraced", "traced"}[i], func(b *testing.B) {
			testenv.Tracing(b, mode)
			b.ReportAllocs()
			bench(b, lifecycle.NewTestScope(b))
		})
	}
}

func BenchmarkAcquireAndClose(b *testing.B) {
	inEachMode(b, func(b *testing.B, s *lifecycle.Scope) {
		for b.Loop() {
			testenv.Check(testenv.Must(lifecycle.Acquire(s, "object", openNothing, ignore)).Close())
		}
	})
}

func BenchmarkAddAndClose(b *testing.B) {
	inEachMode(b, func(b *testing.B, s *lifecycle.Scope) {
		for b.Loop() {
			testenv.Check(testenv.Must(s.Defer("entry", nothing)).Close())
		}
	})
}

// BenchmarkAcquireAndCloseInParallel gives each goroutine a child of one scope.
func BenchmarkAcquireAndCloseInParallel(b *testing.B) {
	for i, limit := range []lifecycle.ScopeOption{nil, lifecycle.Limit(lifecycle.Usage{Resources: 1 << 20})} {
		b.Run([]string{"no limit", "one limit"}[i], func(b *testing.B) {
			testenv.Tracing(b, tracing.Off)
			parent := lifecycle.NewTestScope(b).Child("parent", limit)
			b.RunParallel(func(pb *testing.PB) {
				for s := parent.Child("own"); pb.Next(); {
					testenv.Check(testenv.Must(lifecycle.Acquire(s, "object", openNothing, ignore)).Close())
				}
			})
		})
	}
}

func BenchmarkScopeOfEight(b *testing.B) {
	inEachMode(b, func(b *testing.B, parent *lifecycle.Scope) {
		for b.Loop() {
			s := parent.Child("episode")
			for range 8 {
				testenv.Must(s.Defer("entry", nothing))
			}
			testenv.Check(s.Close())
		}
	})
}

func BenchmarkUse(b *testing.B) {
	inEachMode(b, func(b *testing.B, s *lifecycle.Scope) {
		r := testenv.Must(lifecycle.Acquire(s, "object", openNothing, ignore))
		for b.Loop() {
			testenv.Check(r.Use(ignore))
		}
	})
}

func BenchmarkBorrow(b *testing.B) {
	inEachMode(b, func(b *testing.B, s *lifecycle.Scope) {
		r := testenv.Must(lifecycle.Acquire(s, "object", openNothing, ignore))
		for b.Loop() {
			loan, _ := r.Borrow()
			loan.Return()
		}
	})
}

// BenchmarkLiveEntry gives the heap that an open Ref keeps, with its origin.
func BenchmarkLiveEntry(b *testing.B) {
	inEachMode(b, func(b *testing.B, s *lifecycle.Scope) {
		const n = 100_000
		live := func() float64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapAlloc)
		}
		for b.Loop() {
			child, before := s.Child("many"), live()
			for range n {
				testenv.Must(lifecycle.Acquire(child, "object", openNothing, ignore))
			}
			b.ReportMetric((live()-before)/n, "B/entry")
			testenv.Check(child.Close())
		}
	})
}
