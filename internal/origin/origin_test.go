package origin

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The first three fail if testing.T no longer keeps what they read from it.

func TestParallelParentIsSeenFromItsSubtest(t *testing.T) {
	assert.False(t, IsParallel(t))
	t.Run("parent", func(t *testing.T) {
		t.Parallel()
		t.Run("serial child", func(t *testing.T) { assert.True(t, IsParallel(t)) })
	})
}

func TestBeginningOfATestIsKnown(t *testing.T) {
	before := Now()
	t.Run("inner", func(t *testing.T) {
		began, known := recordOf(reflect.ValueOf(t)).began()
		require.True(t, known)
		assert.GreaterOrEqual(t, began, before)
	})
}

func TestCleanupLastFollowsEarlierCleanups(t *testing.T) {
	var order []string
	t.Run("inner", func(t *testing.T) {
		t.Cleanup(func() { order = append(order, "earlier") })
		id := Identify(t)
		id.CleanupLast(t, func() { order = append(order, "last"); id.End() })
	})
	assert.Equal(t, []string{"earlier", "last"}, order)
}

func inlined() Stack { return Here() }

//go:noinline
func recurse(depth int) Stack {
	if depth == 0 {
		return inlined()
	}
	return recurse(depth - 1)
}

func TestEachDistinctStackIsKeptOnceWithItsInlinedCalls(t *testing.T) {
	var seen []Stack
	for _, depth := range []int{0, 0, 1, 200, 300} {
		seen = append(seen, recurse(depth))
	}
	assert.Equal(t, []bool{true, false, true}, []bool{seen[0] == seen[1], seen[0] == seen[2], seen[3] == seen[4]})
	var names []string
	for _, f := range seen[0].Frames() {
		names = append(names, f.ShortFunction())
	}
	assert.Equal(t, []string{"origin.inlined", "origin.recurse", "origin." + t.Name()}, names)
}

func TestStampsNeverRepeat(t *testing.T) {
	r := &Record{Maker: Maker{Stamp: Now()}}
	before := Now()
	r.Register(nil)
	defer r.Unregister()
	assert.Greater(t, r.Stamp, before)
	assert.Greater(t, Now(), r.Stamp)
	assert.LessOrEqual(t, unsafe.Sizeof(*r), uintptr(64))
}

func TestARecordThatWasListedIsNeverReused(t *testing.T) {
	r := newRecord()
	r.Register(nil)
	listed, stamp := Live(), r.Stamp
	r.Unregister()
	assert.Equal(t, []*Record{r}, listed)
	assert.Equal(t, stamp, r.Stamp)
	assert.NotSame(t, r, newRecord())
}
