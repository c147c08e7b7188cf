package lifecycle_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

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
	for seed := range uint64(testenv.Rounds(30)) {
		random, root := rand.New(rand.NewPCG(seed, 2)), checked(t).Child("root")
		scopes := []limited{{root, math.MaxInt64}}
		for range 12 {
			most := 40 + random.Int64N(200)
			scopes = append(scopes, limited{scopes[len(scopes)-1-random.IntN(min(len(scopes), 3))].Child("s", atMost(most)), most})
		}
		var refs []*lifecycle.Ref[int]
		for range 400 {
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
				require.LessOrEqual(t, held[i].Bytes, other.max)
				if other.Usage().Resources > held[i].Resources {
					want = min(want, other.max-held[i].Bytes)
				}
			}
			require.NoError(t, probe.SetCost(lifecycle.Usage{Bytes: want}), "seed %d", seed)
			require.Equal(t, want < 1000, probe.SetCost(lifecycle.Usage{Bytes: want + 1}) != nil, "seed %d", seed)
			require.NoError(t, probe.Close())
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
