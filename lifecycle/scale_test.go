package lifecycle_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// shapes build something of size n in a scope, and return the work whose cost must
// grow no faster than n.
var shapes = map[string]func(s *lifecycle.Scope, n int) func(){
	"releases that close their parent": func(s *lifecycle.Scope, n int) func() {
		for range n {
			testenv.Must(s.Defer("x", s.Close))
		}
		return closing(s)
	},
	"releases that close a large, open grandparent": func(s *lifecycle.Scope, n int) func() {
		child := s.Child("child")
		for range n {
			s.Child("sibling")
			testenv.Must(child.Defer("x", s.Close))
		}
		return closing(child)
	},
	"unordered releases that close their parent": func(s *lifecycle.Scope, n int) func() {
		s = s.Child("s", lifecycle.Unordered())
		for range n {
			testenv.Must(s.Defer("x", s.Close))
		}
		return closing(s)
	},
	"dependencies in a chain":          dependencies(func(last, _, next lifecycle.Handle) error { return last.AddDependency(next) }),
	"dependencies in a reversed chain": dependencies(func(last, _, next lifecycle.Handle) error { return next.AddDependency(last) }),
	"dependencies in a fan":            dependencies(func(_, hub, next lifecycle.Handle) error { return hub.AddDependency(next) }),
	"dependents in a fan":              dependencies(func(_, hub, next lifecycle.Handle) error { return next.AddDependency(hub) }),
	"a chain in an unordered scope": func(s *lifecycle.Scope, n int) func() {
		s = s.Child("s", lifecycle.Unordered())
		last := testenv.Must(s.Defer("x", nothing))
		for range n {
			last = testenv.Must(s.Defer("x", nothing, lifecycle.DependsOn(last)))
		}
		return closing(s)
	},
	"a growing scope that is moved": func(s *lifecycle.Scope, n int) func() {
		box, homes := s.Child("box"), []*lifecycle.Scope{s.Child("a"), s.Child("b")}
		return func() {
			for i := range n {
				box.Child("x")
				testenv.Check(box.Handle().MoveTo(homes[i%2]))
			}
		}
	},
	"nested limits":           nested(lifecycle.Limit(lifecycle.Usage{Resources: 1 << 20})),
	"nested unordered scopes": nested(lifecycle.Unordered()),
	"refusals by a full scope": func(s *lifecycle.Scope, n int) func() {
		s = s.Child("server", lifecycle.Limit(lifecycle.Usage{Resources: n}))
		for i := range n {
			testenv.Must(s.Child("client "+strconv.Itoa(i)).Defer("x", nothing))
		}
		return func() {
			for range n / 100 {
				_, _ = s.Defer("x", nothing)
			}
		}
	},
}

func closing(s *lifecycle.Scope) func() { return func() { testenv.Check(s.Close()) } }

func dependencies(tie func(last, hub, next lifecycle.Handle) error) func(*lifecycle.Scope, int) func() {
	return func(s *lifecycle.Scope, n int) func() {
		return func() {
			hub := testenv.Must(s.Defer("hub", nothing))
			for last := hub; n > 0; n-- {
				next := testenv.Must(s.Defer("x", nothing))
				testenv.Check(tie(last, hub, next))
				last = next
			}
			closing(s)()
		}
	}
}

func nested(opt lifecycle.ScopeOption) func(*lifecycle.Scope, int) func() {
	return func(top *lifecycle.Scope, n int) func() {
		return func() {
			for s := top; n > 0; n-- {
				s = s.Child("level", opt)
				testenv.Must(s.Defer("x", nothing))
			}
			closing(top)()
		}
	}
}

// Every search lists what it has yet to visit, so the memory that it allocates counts
// its work, where a clock would also measure the machine.
func TestNoSearchOutgrowsItsWork(t *testing.T) {
	if testing.Short() && !asShipped {
		t.Skip("the run as shipped does this")
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			allocated := func(n int) uint64 {
				work := shape(checked(t), n)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				work()
				runtime.ReadMemStats(&after)
				return after.TotalAlloc - before.TotalAlloc
			}
			const slack = 2 << 10 // for each unit of n, since a new goroutine allocates and a reused one does not
			assert.Less(t, allocated(3000), 10*allocated(600)+3000*slack)
		})
	}
}

func TestChargeInNestedLimitsLeavesTheOuterOnesAlone(t *testing.T) {
	limit := lifecycle.Limit(lifecycle.Usage{Resources: 100})
	top := checked(t).Child("top", limit)
	for s, i := top, 0; i < 50; i++ {
		s = s.Child("level", limit)
		testenv.Must(s.Defer("x", nothing))
	}
	assert.Zero(t, lifecycle.Posted(top))
	testenv.Must(top.Defer("x", nothing))
	assert.EqualValues(t, 51, lifecycle.Posted(top))
}

// BenchmarkScale gives the time for each unit of size, which should be much the same
// at both sizes.
func BenchmarkScale(b *testing.B) {
	for name, shape := range shapes {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/n=%d", name, n), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					s := lifecycle.NewScope("s")
					work := shape(s, n)
					b.StartTimer()
					work()
					b.StopTimer()
					testenv.Check(s.Close())
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/unit")
			})
		}
	}
}
