package lifecycle_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

// TestNestedLimitsMatchTheirScopesUsage checks every verdict of the running totals
// against Usage, which adds the entries up afresh.
func TestNestedLimitsMatchTheirScopesUsage(t *testing.T) {
	type limited struct {
		*lifecycle.Scope
		max int64
	}
	for seed := range uint64(testenv.Rounds(20)) {
		random, root := rand.New(rand.NewPCG(seed, 2)), checked(t).Child("root")
		scopes := []limited{{root, math.MaxInt64}}
		for range 12 {
			most := 40 + random.Int64N(200)
			scopes = append(scopes, limited{scopes[len(scopes)-1-random.IntN(min(len(scopes), 3))].Child("s", atMost(most)), most})
		}
		var refs []*lifecycle.Ref[int]
		for range 200 {
			s, cost := scopes[random.IntN(len(scopes))], random.Int64N(30)
			var r *lifecycle.Ref[int]
			if len(refs) > 0 {
				r = refs[random.IntN(len(refs))]
			}
			var err error
			switch random.IntN(7) {
			case 0, 1:
				r, err = lifecycle.Own(s.Scope, "v", 0, ignore, bytes(cost))
			case 2:
				r, err = r.Share(s.Scope)
			case 3:
				err = r.Handle().MoveTo(s.Scope)
			case 4:
				err = r.Handle().SetCost(lifecycle.Usage{Bytes: cost})
			case 5:
				err = scopes[1+random.IntN(len(scopes)-1)].Handle().MoveTo(s.Scope)
			default:
				require.NoError(t, r.Close())
				refs, r = slices.DeleteFunc(refs, func(other *lifecycle.Ref[int]) bool { return other == r }), nil
			}
			if err == nil && r != nil && !slices.Contains(refs, r) {
				refs = append(refs, r)
			}

			// A probe shows which scopes are above s, and so how much must still fit.
			var held []lifecycle.Usage
			for _, other := range scopes {
				held = append(held, other.Usage())
			}
			probe, want := testenv.Must(s.Defer("probe", nothing)), int64(1000)
			for i, other := range scopes {
				if held[i].Bytes > other.max {
					t.Fatalf("seed %d: %s holds %v, over its limit of %d bytes", seed, other.Path(), held[i], other.max)
				}
				if other.Usage().Resources > held[i].Resources {
					want = min(want, other.max-held[i].Bytes)
				}
			}
			require.NoError(t, probe.SetCost(lifecycle.Usage{Bytes: want}), "seed %d", seed)
			require.Equal(t, want < 1000, probe.SetCost(lifecycle.Usage{Bytes: want + 1}) != nil, "seed %d", seed)
			require.NoError(t, probe.Close())

			// The probe has drained the stocks, and this fills one for the next step to meet.
			h, _ := s.Defer("refunded", nothing, bytes(min(cost, want)))
			require.NoError(t, h.Close())
		}
	}
}

func TestHugeCostsOverflowNeitherUsageNorALimit(t *testing.T) {
	s := checked(t).Child("s", lifecycle.Limit(lifecycle.Usage{FileBytes: math.MaxInt64}))
	huge := lifecycle.Usage{Resources: math.MaxInt, FDs: math.MaxInt, Bytes: math.MaxInt64}
	inner := s.Child("inner", lifecycle.Limit(lifecycle.Usage{Mappings: 1}))
	for range 3 {
		testenv.Must(inner.Defer("huge", nothing, lifecycle.Cost(huge)))
	}
	assert.Equal(t, []lifecycle.Usage{huge, huge}, []lifecycle.Usage{s.Usage(), s.Snapshot().Usage})

	file := lifecycle.Cost(lifecycle.Usage{FileBytes: math.MaxInt64 - 1})
	testenv.Must(inner.Defer("file", nothing, file))
	_, err := inner.Defer("file", nothing, file)
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	assert.ErrorIs(t, inner.Handle().MoveTo(s.Child("tight", atMost(math.MaxInt64))), lifecycle.ErrLimit)
}

func TestRefusalNamesAnOldLargeHolderAmongManySmall(t *testing.T) {
	s := checked(t).Child("s", atMost(1<<30))
	hog := testenv.Must(s.Child("old").Defer("hog", nothing, bytes(1<<30-5000)))
	for range 5000 {
		testenv.Must(s.Defer("small", nothing, bytes(1)))
	}
	for _, want := range []string{"largest holders: ", "largest holders in a sample of "} {
		_, err := s.Defer("more", nothing, bytes(1))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, ": "+s.Path()+"/old/hog (")
	}
	require.NoError(t, hog.Close())
	_, err := s.Defer("more", nothing, bytes(1<<30))
	assert.NotContains(t, err.Error(), "hog")
}

// Each goroutine holds one resource at a time, so a limit of one for each must refuse nothing,
// wherever the refunds lie. One less must never be passed.
func TestALimitStaysExactWhileScopesRace(t *testing.T) {
	const racers = 4
	for _, most := range []int{racers, racers - 1} {
		parent := checked(t).Child("parent", lifecycle.Limit(lifecycle.Usage{Resources: most}))
		var open atomic.Int64
		var wg sync.WaitGroup
		for range racers {
			wg.Go(func() {
				scopes := []*lifecycle.Scope{parent.Child("a"), parent.Child("b"), parent.Child("c", atMost(1))}
				for i := range testenv.Rounds(600) {
					h, err := scopes[i/2%len(scopes)].Defer("x", nothing)
					if err != nil {
						assert.Less(t, most, racers, err)
						continue
					}
					assert.LessOrEqual(t, open.Add(1), int64(most))
					runtime.Gosched()
					open.Add(-1)
					assert.NoError(t, h.Close())
				}
			})
		}
		wg.Wait()
		testenv.Must(parent.Defer("all", nothing, lifecycle.Cost(lifecycle.Usage{Resources: most})))
		assert.ErrorIs(t, errorOf(parent.Defer("more", nothing)), lifecycle.ErrLimit)
	}
}

func TestRefundsDoNotFollowAScopeUnderAnotherLimit(t *testing.T) {
	root := checked(t)
	from, to := root.Child("from", atMost(10)), root.Child("to", atMost(5))
	s := from.Child("s", atMost(10))
	for range 2 { // The second refund stays in the stock.
		require.NoError(t, testenv.Must(s.Defer("x", nothing, bytes(10))).Close())
	}
	require.NoError(t, s.Handle().MoveTo(to))
	assert.ErrorIs(t, errorOf(s.Defer("x", nothing, bytes(10))), lifecycle.ErrLimit)
	assert.NoError(t, errorOf(from.Defer("x", nothing, bytes(10))))
}

func TestNoStockKeepsAClosedScopeInMemory(t *testing.T) {
	noLeaks(t)
	closed := func() weak.Pointer[lifecycle.Scope] {
		s := lifecycle.NewScope("s", atMost(10))
		require.NoError(t, testenv.Must(lifecycle.Own(s.Child("child"), "x", 0, ignore)).Close())
		require.NoError(t, s.Close())
		return weak.Make(s)
	}()
	testenv.Until(t, "the scope is collected", func() bool { runtime.GC(); return closed.Value() == nil })
}
